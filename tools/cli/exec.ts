import type { Command } from "commander";
import type { ExecClusters, ExecResult } from "../../schemas/exec.ts";
import { ApiError } from "../client/client.ts";
import { inertButTabs, note, print, show, table } from "./output.ts";
import { type Common, clientCommand, connect, wholeNumber } from "./program.ts";

/** From sysexits.h. The broker itself gives 74 for output that was cut. */
const exitCodes = new Map([
  ["SECURITY_POLICY_BLOCKED", 77],
  ["CREDENTIAL_PROXY_BUSY", 75],
]);

type Options = Common & { cluster?: string; record?: string; timeout?: number };

/** A pod's log is anybody's text. A pipe gets it as it is, and a terminal nothing to obey. */
function relay(stream: NodeJS.WriteStream, text: string): void {
  stream.write(stream.isTTY ? inertButTabs(text) : text);
}

async function exec(argv: string[], options: Options): Promise<void> {
  const { cluster, record, timeout: timeoutSeconds } = options;
  const body = { argv, cluster, record, timeoutSeconds };
  const result = await connect(options)
    .call<ExecResult>({ method: "POST", path: "/v1/exec", body, timeoutMs: 300_000 })
    .catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      process.exitCode = exitCodes.get(error.code);
      if ("rule" in error.body) error.message += ` (rule ${error.body.rule})`;
      throw error;
    });
  process.exitCode = result.exitCode;
  if (options.json) return print(JSON.stringify(result));
  relay(process.stdout, result.stdout);
  relay(process.stderr, result.stderr);
  if (result.truncated) note("fleetlog: the output was cut at the broker's cap; ask for less");
  if (result.timedOut) note("fleetlog: the command was stopped at its deadline");
}

export function execCommands(program: Command): void {
  clientCommand(program, "exec", "run a read-only kubectl or gcloud command through the broker")
    .usage("[options] -- kubectl|gcloud ...")
    .argument("<command...>")
    .option("--cluster <name>", "needed unless there is only one")
    .option("--record <class/id>", "the record that it is for, for the audit trail")
    .option("--timeout <seconds>", "stop it after this long", wholeNumber)
    .showHelpAfterError("Put -- before the command: fleetlog exec -- kubectl get pods -A")
    .addHelpText("after", "\nExit: the command's own; 77 blocked, 75 busy, 74 cut, 124 timed out.")
    .action(exec);

  clientCommand(program, "clusters", "list the clusters that exec can name").action(
    async (options: Common) => {
      const { clusters } = await connect(options).call<ExecClusters>({ path: "/v1/exec/clusters" });
      const rows = clusters.map(({ name, project, location }) => [name, project, location]);
      await show(options, clusters, () => table(["NAME", "PROJECT", "LOCATION"], rows));
    },
  );
}
