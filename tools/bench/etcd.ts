import { join } from "node:path";
import which from "which";
import { PrivateApt } from "../dev/apt.ts";
import { cached, run } from "../dev/cache.ts";
import { Daemon } from "../dev/daemon.ts";
import { freePort } from "../dev/folder.ts";

async function etcdBinary(): Promise<string> {
  const installed = await which("etcd", { nothrow: true });
  if (installed) return installed;
  const folder = await cached("etcd", async (folder, scratch) => {
    await (await PrivateApt.open(scratch)).unpack(["etcd-server"], folder);
  });
  return join(folder, "usr/bin/etcd");
}

/** Members on loopback with their defaults, which sync every commit. `url` is the leader's. */
export async function startEtcd(folder: string, size = 1) {
  const members = [];
  for (let index = 0; index < size; index++) {
    const port = await freePort();
    const [url, peer] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${await freePort()}`];
    members.push({ name: `etcd${index}`, port, url, peer });
  }
  const command = await etcdBinary();
  const all = members.map(({ name, peer }) => `${name}=${peer}`).join();
  const daemons = members.map(
    ({ name, url, peer }) =>
      new Daemon({
        name,
        folder,
        command,
        args: [
          ...["--name", name, "--data-dir", join(folder, name), "--initial-cluster", all],
          ...["--listen-client-urls", url, "--advertise-client-urls", url],
          ...["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer],
        ],
        options: { env: {} },
        async probe() {
          if (!(await fetch(`${url}/health`)).ok) throw new Error("etcd is not healthy yet");
        },
      }),
  );
  await Promise.all(daemons.map((daemon) => daemon.start()));
  const stop = () => Promise.all(daemons.map((daemon) => daemon.stop("SIGKILL")));
  const version = /[\d.]+/.exec((await run(command, ["--version"])).stdout)?.[0];
  for (const { url, port } of members) {
    const metrics = await (await fetch(`${url}/metrics`)).text();
    if (metrics.includes("\netcd_server_is_leader 1")) return { url, port, version, stop };
  }
  await stop();
  throw new Error("etcd has no leader");
}
