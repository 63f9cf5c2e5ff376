import { once } from "node:events";
import { connect, createServer } from "node:net";

/** Stands in front of a server. `toServer` and `toClient` return false to lose those bytes. */
export async function lossyProxy(defer, targetUrl) {
  const url = new URL(targetUrl);
  const { port } = url;
  const sockets = new Set();
  const proxy = {
    url: "",
    toServer: (_text) => true,
    toClient: (_text) => true,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(port), host: "127.0.0.1", noDelay: true });
    for (const [from, to, rule] of [
      [client, upstream, "toServer"],
      [upstream, client, "toClient"],
    ]) {
      sockets.add(from);
      from.on("data", (bytes) => proxy[rule](bytes.toString("latin1")) && to.write(bytes));
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.end());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    server.close();
    proxy.cut();
  });
  url.port = server.address().port;
  proxy.url = url.href.replace(/\/$/, "");
  return proxy;
}
