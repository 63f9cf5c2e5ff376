import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { scratchFolder } from "./servers.ts";
import { request } from "./stack.ts";

/** What it does is chosen by its third word, as in `kubectl get pods hang FILE`. */
const script = `#!/bin/sh
case "$3" in
  env) env ;;
  flood) yes 'é€' ;;
  fail) echo 'plugin: ya29.a0123456789012345678901234' >&2; exit 3 ;;
  hang) echo begun; sleep 600 & echo $! > "$(dirname "$0")/$4"; wait ;;
  *) printf '%s\\n' "$@" ;;
esac
`;

/** A program in the place of kubectl and gcloud, and a kubeconfig with these contexts. */
export async function puppetPrograms(defer, contexts = ["prod"]) {
  const folder = await scratchFolder(defer);
  const [program, kubeconfig] = [join(folder, "program"), join(folder, "kubeconfig")];
  await writeFile(program, script, { mode: 0o755 });
  const config = {
    clusters: contexts.map((name) => ({
      name,
      cluster: { server: `https://127.0.0.1:1/${name}` },
    })),
    contexts: contexts.map((name) => ({ name, context: { cluster: name, user: "u" } })),
    users: [{ name: "u", user: { token: "planted-in-the-kubeconfig" } }],
  };
  await writeFile(kubeconfig, JSON.stringify(config));
  const env = {
    FLEETLOG_KUBECTL: program,
    FLEETLOG_GCLOUD: program,
    FLEETLOG_CLUSTERS: kubeconfig,
  };
  return { folder, env };
}

export async function callTool(url, token, name, input) {
  const message = {
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name, arguments: input },
  };
  const { body } = await request(url, token, "POST", "/mcp", message, {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
  });
  return JSON.parse(body.result.content[0].text);
}
