import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdir, realpath, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { packagePath } from "../../services/runtime/package.ts";
import { cacheFolder } from "../../tools/dev/cache.ts";
import { natsBinary } from "../../tools/dev/nats-binary.ts";
import { postgresBinaries } from "../../tools/dev/postgres-binary.ts";
import { eventually } from "./eventually.ts";
import { bubblewrapProgram, kubernetesPrograms } from "./kubernetes.ts";
import { scratchFolder } from "./servers.ts";

/** What each image would bring, from this machine's own programs. */
async function images() {
  const [nats, postgres] = [await natsBinary(console.log), await postgresBinaries(console.log)];
  const kubectl = (await kubernetesPrograms())("kubectl");
  return {
    fleetlog: {
      entrypoint: [packagePath("dist", "tools", "cli", "fleetlog.js")],
      programs: [dirname(process.execPath), dirname(kubectl)],
      env: { NODE_ENV: "production", HOME: "/tmp" },
    },
    nats: { programs: [dirname(nats)] },
    postgres: {
      programs: [postgres.folder],
      env: { LD_LIBRARY_PATH: postgres.options.env.LD_LIBRARY_PATH },
    },
  };
}

const decoded = (text) => Buffer.from(text, "base64").toString();

/**
 * Runs the pods of one namespace as a kubelet would: with their own command, environment, user and
 * mounts, and a read-only root. Each gets a loopback address, and Services become host names.
 */
export async function standInKubelet(defer, cluster, namespace) {
  const [known, bwrap] = [await images(), await bubblewrapProgram()];
  const kubectl = (words, input?) => cluster.kubectl(`-n ${namespace} ${words}`, input);
  const { items } = JSON.parse(await kubectl("get pods,services,secrets,configmaps -o json"));
  const all = (kind) => items.filter((item) => item.kind === kind);
  const named = (kind, name) =>
    all(kind).find((item) => item.metadata.name === name) ?? assert.fail(`no ${kind} ${name}`);
  const subnet = `127.${randomInt(2, 250)}.${randomInt(250)}`;
  const addressOf = (pod) => `${subnet}.${all("Pod").indexOf(pod) + 2}`;
  const hosts = all("Service").flatMap((service) => {
    const host = `${service.metadata.name}.${namespace}.svc`;
    const selector = Object.entries(service.spec.selector);
    return all("Pod")
      .filter((pod) => selector.every(([key, value]) => pod.metadata.labels[key] === value))
      .map((pod) => `${addressOf(pod)} ${host} ${pod.metadata.name}.${host}`);
  });

  const fieldOf = (pod, { fieldPath }) =>
    fieldPath === "status.podIP" ? addressOf(pod) : pod.metadata[fieldPath.split(".")[1]];
  const expand = (text, env) => text.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole);

  function environmentOf(pod) {
    const env = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: `${cluster.port}`,
    };
    for (const { name, value, valueFrom: from } of pod.spec.containers[0].env) {
      if (from?.fieldRef) env[name] = fieldOf(pod, from.fieldRef);
      else if (from)
        env[name] = decoded(named("Secret", from.secretKeyRef.name).data[from.secretKeyRef.key]);
      else env[name] = expand(value, env);
    }
    return env;
  }

  /** A volume's files, as [path, content]. */
  async function filesOf(pod, source) {
    const { secret, configMap, serviceAccountToken: token, downwardAPI, projected } = source;
    const picked = (data, { items }, decode) =>
      (items ?? Object.keys(data).map((key) => ({ key, path: key }))).map(({ key, path }) => [
        path,
        decode(data[key]),
      ]);
    if (secret)
      return picked(named("Secret", secret.secretName ?? secret.name).data, secret, decoded);
    if (configMap) return picked(named("ConfigMap", configMap.name).data, configMap, String);
    if (downwardAPI) return downwardAPI.items.map((one) => [one.path, fieldOf(pod, one.fieldRef)]);
    if (token) {
      const audience = token.audience ? ` --audience ${token.audience}` : "";
      return [
        [token.path, await kubectl(`create token ${pod.spec.serviceAccountName}${audience}`)],
      ];
    }
    return (await Promise.all((projected?.sources ?? []).map((one) => filesOf(pod, one)))).flat();
  }

  async function mountsOf(pod, user) {
    const folder = await scratchFolder(defer);
    const etc = [
      ["hosts", ["127.0.0.1 localhost", ...hosts].join("\n")],
      ["nsswitch.conf", "hosts: files\npasswd: files"],
      ["passwd", `user:x:${user}:${user}::/tmp:/bin/sh`],
    ];
    const mounts = [
      { name: "etc", mountPath: "/etc" },
      ...(pod.spec.containers[0].volumeMounts ?? []),
    ];
    const words = [];
    for (const { name, mountPath, readOnly } of mounts) {
      const volume = pod.spec.volumes?.find((one) => one.name === name);
      await mkdir(join(folder, name));
      for (const [path, content] of volume ? await filesOf(pod, volume) : etc)
        await writeFile(join(folder, name, path), content);
      words.push(readOnly ? "--ro-bind" : "--bind", join(folder, name), mountPath);
    }
    return words;
  }

  async function run(pod) {
    const [container] = pod.spec.containers;
    const image = known[container.image.split(":")[0]];
    const user = String(pod.spec.securityContext.runAsUser);
    const env = environmentOf(pod);
    const ours = [packagePath(), await realpath(packagePath("node_modules")), cacheFolder()];
    const shown = (paths) => paths.flatMap((path) => ["--ro-bind-try", path, path]);
    const words = [
      ...["--unshare-user", "--unshare-ipc", "--uid", user, "--gid", user, "--die-with-parent"],
      ...shown(["/usr", "/bin", "/lib", "/lib64"]),
      ...["--bind", "/proc", "/proc", "--dev", "/dev", ...(await mountsOf(pod, user))],
      ...shown([...ours, ...image.programs]),
      ...["--remount-ro", "/", "--chdir", "/", ...(container.command ?? image.entrypoint)],
      ...(container.args ?? []).map((word) => expand(word, env)),
    ];
    const PATH = [...image.programs, "/usr/bin", "/bin"].join(":");
    const child = spawn(bwrap, words, { env: { PATH, ...image.env, ...env } });
    const exited = once(child, "exit").then(([code]) => code);
    const running = { pod, env, address: addressOf(pod), output: "", exited };
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (text) => {
        running.output += text;
      });
    defer(() => child.kill("SIGKILL") && exited);
    return running;
  }

  /** Resolves once each of its probes has passed. */
  async function ready(running) {
    const [{ ports, startupProbe, livenessProbe, readinessProbe }] = running.pod.spec.containers;
    const probes = [startupProbe, livenessProbe, readinessProbe].flatMap(
      (one) => one?.httpGet ?? [],
    );
    const probe = async ({ port, path }) => {
      const { containerPort } = ports.find(({ name }) => name === port);
      const answer = await fetch(`http://${running.address}:${containerPort}${path}`).catch(
        () => {},
      );
      assert.ok(answer?.ok, `${running.pod.metadata.name} fails ${path}:\n${running.output}`);
    };
    for (const one of probes) await eventually(() => probe(one), 90_000);
  }

  return {
    pods: all("Pod"),
    run,
    ready,
    secret: (name, key) => decoded(named("Secret", name).data[key]),
  };
}
