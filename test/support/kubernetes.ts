import { generateKeyPairSync } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { packagePath } from "../../services/runtime/package.ts";
import { startEtcd } from "../../tools/bench/etcd.ts";
import { cached, run } from "../../tools/dev/cache.ts";
import { Daemon } from "../../tools/dev/daemon.ts";
import { freePort, newSecret } from "../../tools/dev/folder.ts";
import { scratchFolder } from "./servers.ts";

export const apiAudience = "https://kubernetes.default.svc";

/** A folder in the cache with these conda-forge packages' programs, and their libraries. */
function fromConda(name, packages, paths) {
  return cached(name, async (folder, scratch) => {
    const prefix = join(scratch, "environment");
    const words = ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages];
    await run("micromamba", words).catch((error) => {
      throw new Error(`the cluster tests install ${packages} with micromamba: ${error.message}`);
    });
    await run("cp", ["-RL", ...paths.map((path) => join(prefix, path)), folder]);
  });
}

export async function kubernetesPrograms() {
  const programs = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
  const folder = await fromConda(
    "kubernetes-1.34",
    ["kubernetes-server=1.34", "kubernetes-client=1.34"],
    programs.map((name) => `bin/${name}`),
  );
  return (name) => join(folder, name);
}

export async function helmProgram() {
  return join(await fromConda("helm-4", ["kubernetes-helm=4"], ["bin/helm"]), "helm");
}

export async function bubblewrapProgram() {
  return join(await fromConda("bubblewrap", ["bubblewrap"], ["bin", "lib"]), "bin", "bwrap");
}

/** A real API server on loopback. It knows the users `admin` and `sre`. */
export async function testCluster(defer) {
  const [folder, path, port] = [
    await scratchFolder(defer),
    await kubernetesPrograms(),
    await freePort(),
  ];
  const file = (name) => join(folder, name);
  const etcd = await startEtcd(folder);
  defer(() => etcd.stop());
  const tokens = { admin: newSecret(), sre: newSecret() };
  await writeFile(
    file("tokens.csv"),
    `${tokens.admin},admin,1,system:masters\n${tokens.sre},sre,2\n`,
  );
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  await writeFile(file("sa.key"), privateKey.export({ type: "pkcs1", format: "pem" }));

  async function kubeconfig(name, token, server = `https://127.0.0.1:${port}`) {
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [{ name, cluster: { server, "certificate-authority": file("apiserver.crt") } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    };
    await writeFile(file(`${name}.yaml`), JSON.stringify(config));
    return file(`${name}.yaml`);
  }
  const admin = await kubeconfig("admin", tokens.admin);
  async function kubectl(words, input = "") {
    const running = run(
      path("kubectl"),
      ["--kubeconfig", admin, "--cache-dir", file("cache"), ...words.split(" ")],
      { maxBuffer: 1e8 },
    );
    running.child.stdin
      .on("error", () => {})
      .end(typeof input === "string" ? input : JSON.stringify(input));
    return (await running).stdout.trim();
  }
  async function start(name, flags, probe = async () => {}) {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const daemon = new Daemon({
      name,
      folder,
      command: path(name),
      args,
      options: { env: {} },
      probe,
    });
    defer(() => daemon.stop("SIGKILL"));
    await daemon.start();
    return daemon;
  }
  const flags = {
    "etcd-servers": etcd.url,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "endpoint-reconciler-type": "none",
    "secure-port": port,
    "cert-dir": folder,
    "token-auth-file": file("tokens.csv"),
    "authorization-mode": "RBAC",
    "service-cluster-ip-range": "10.0.0.0/24",
    "service-account-key-file": file("sa.key"),
    "service-account-signing-key-file": file("sa.key"),
    "service-account-issuer": apiAudience,
  };
  const apiServer = await start("kube-apiserver", flags, () => kubectl("get --raw /readyz"));
  return {
    apiServer,
    tokens,
    kubectl,
    kubeconfig,
    admin,
    port,
    /** A kubeconfig with just the rights that deploy/rbac.yaml gives. */
    async fleetlogAccess(name = "fleetlog") {
      await kubectl("apply -f -", await readFile(packagePath("deploy", "rbac.yaml"), "utf8"));
      await kubectl("create serviceaccount fleetlog");
      await kubectl(
        "create clusterrolebinding fleetlog --clusterrole fleetlog --serviceaccount default:fleetlog",
      );
      return kubeconfig(name, await kubectl("create token fleetlog"));
    },
    async startControllers(more = []) {
      const common = { kubeconfig: admin, "leader-elect": false, "secure-port": 0 };
      await start("kube-controller-manager", {
        ...common,
        controllers: ["deployment,replicaset,serviceaccount", ...more].join(),
        "root-ca-file": file("apiserver.crt"),
      });
      await start("kube-scheduler", common);
    },
  };
}
