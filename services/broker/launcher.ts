import { hash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { devNull, tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import type { Config } from "../../schemas/config.ts";
import { maxCommandSeconds } from "../../schemas/exec.ts";
import type { Found } from "../runtime/clusters.ts";
import { inCluster } from "../runtime/kubernetes.ts";
import type { Launch } from "./child.ts";
import { argumentsOf, type Command, wordsOf } from "./grammar.ts";
import type { Program } from "./policy.ts";

const oneShotSeconds = 60;
const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

/** What reaching a server and the clouds' workload identities need. None is a secret of ours. */
const passed = wordsOf(`PATH TZ SSL_CERT_FILE SSL_CERT_DIR HTTPS_PROXY HTTP_PROXY NO_PROXY
  https_proxy http_proxy no_proxy CLOUDSDK_CONFIG CLOUDSDK_PYTHON CLOUDSDK_CORE_PROJECT
  GOOGLE_APPLICATION_CREDENTIALS AWS_PROFILE AWS_REGION AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE
  AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AZURE_CLIENT_ID
  AZURE_TENANT_ID AZURE_AUTHORITY_HOST AZURE_FEDERATED_TOKEN_FILE`);

const fixed = {
  LANG: "C.UTF-8",
  KUBERC: "off",
  CLOUDSDK_CORE_DISABLE_PROMPTS: "1",
  CLOUDSDK_CORE_DISABLE_FILE_LOGGING: "1",
  CLOUDSDK_CORE_DISABLE_USAGE_REPORTING: "1",
  CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "1",
};

/** Chooses the context. It holds no credential: those stay in the files that it stands before. */
function kubeconfigOf({ name, source, context, server }: Found): object {
  const header = { apiVersion: "v1", kind: "Config" };
  if (source !== inCluster) return { ...header, "current-context": context };
  return {
    ...header,
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority": `${accountFolder}/ca.crt` } }],
    users: [{ name, user: { tokenFile: `${accountFolder}/token` } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: "default" } }],
  };
}

function secondsFor(tool: Program, { words }: Command): number {
  const waits = tool === "gcloud" || ["wait", "rollout status"].includes(words.join(" "));
  return waits ? maxCommandSeconds : oneShotSeconds;
}

/** Turns an allowed command into a process, in a private folder and a clean environment. */
export class Launcher {
  readonly #folder = join(tmpdir(), `fleetlog-exec-${randomUUID()}`);

  constructor(private readonly settings: Config["exec"]) {}

  async launchOf(tool: Program, command: Command, cluster: Found | undefined): Promise<Launch> {
    const { FLEETLOG_KUBECTL, FLEETLOG_GCLOUD, FLEETLOG_EXEC_PASS_ENV } = this.settings;
    const cwd = this.#folder;
    // Every time, because a temporary folder may be swept.
    await mkdir(cwd, { recursive: true, mode: 0o700 });
    // A credential plugin needs the home that its user logged in to. gcloud gets no login unasked.
    const own =
      tool === "kubectl"
        ? {
            HOME: process.env.HOME ?? cwd,
            KUBECONFIG: cluster ? await this.#kubeconfigs(cluster) : devNull,
            KUBECACHEDIR: join(cwd, "cache"),
          }
        : { HOME: cwd, ...(cluster?.project && { CLOUDSDK_CORE_PROJECT: cluster.project }) };
    const inherited = [...passed, ...FLEETLOG_EXEC_PASS_ENV].map((key) => [key, process.env[key]]);
    const file = tool === "kubectl" ? FLEETLOG_KUBECTL : FLEETLOG_GCLOUD;
    const flags = command.flags.filter(([name]) => name !== "context");
    return {
      file: file.includes("/") ? resolve(file) : file,
      args: argumentsOf({ ...command, flags }),
      cwd,
      env: { ...Object.fromEntries(inherited), ...fixed, TMPDIR: cwd, ...own },
      timeoutMs: secondsFor(tool, command) * 1000,
    };
  }

  close(): Promise<void> {
    return rm(this.#folder, { recursive: true, force: true });
  }

  async #kubeconfigs(cluster: Found): Promise<string> {
    const text = JSON.stringify(kubeconfigOf(cluster));
    const path = join(this.#folder, `${hash("sha256", text)}.json`);
    if (!existsSync(path)) {
      // Whole or not at all: past an empty one, kubectl would take the next file's context.
      const draft = join(this.#folder, randomUUID());
      await writeFile(draft, text);
      await rename(draft, path);
    }
    return cluster.source === inCluster ? path : path + delimiter + resolve(cluster.source);
  }
}
