import { parseAllDocuments } from "yaml";
import { packagePath } from "../../services/runtime/package.ts";
import { run } from "../../tools/dev/cache.ts";
import { helmProgram } from "./kubernetes.ts";

export const chart = packagePath("deploy", "chart");

/** Runs helm, with `values` as its values file. It knows no cluster but `kubeconfig`. */
export async function helm(words, { values, kubeconfig = "/dev/null" } = {}) {
  const env = { KUBECONFIG: kubeconfig, HOME: "/nonexistent" };
  const all = [...words, ...(values ? ["--values", "-"] : [])];
  const running = run(await helmProgram(), all, { env, maxBuffer: 1e8 });
  running.child.stdin.on("error", () => {}).end(JSON.stringify(values));
  return (await running).stdout;
}

export async function render(values, ...flags) {
  const text = await helm(["template", "fleetlog", chart, "-n", "ops", ...flags], { values });
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  return (kind) => objects.filter((object) => object.kind === kind);
}
