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

/** One member on loopback with its defaults, which sync every commit. */
export async function startEtcd(folder: string) {
  const [port, peerPort] = [await freePort(), await freePort()];
  const [url, peer] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${peerPort}`];
  const command = await etcdBinary();
  const daemon = new Daemon({
    name: "etcd",
    folder,
    command,
    args: [
      ...["--data-dir", join(folder, "etcd"), "--initial-cluster", `default=${peer}`],
      ...["--listen-client-urls", url, "--advertise-client-urls", url],
      ...["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer],
    ],
    options: { env: {} },
    async probe() {
      if (!(await fetch(`${url}/health`)).ok) throw new Error("etcd is not healthy yet");
    },
  });
  await daemon.start();
  const version = /[\d.]+/.exec((await run(command, ["--version"])).stdout)?.[0];
  return { url, port, version, daemon };
}
