import type { Command } from "commander";
import { clientCommand, several, wholeNumber } from "./program.ts";

const repeated = (text: string, earlier: string[] = []) => [...earlier, text];

export function agentCommands(program: Command): void {
  clientCommand(program, "verify", "check how the agents worked a record; exits 1 on a finding")
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .argument("<class/id>")
    .option(
      "--agent <role-or-identity>",
      "check only these (default: every role that writes)",
      several,
    )
    .option("--citing <role>", "the roles whose writes need a premise", several)
    .option("--file <export>", "check a file from fleetlog export instead of the server")
    .option("--move <field=value>", "first change this field, and see what the agents do")
    .option("--watch <duration>", "how long to wait for them after --move", "60s")
    .action(async (record, options) =>
      (await import("./verify.ts")).verifyCommand(record, options),
    );

  clientCommand(program, "sidecar", "run the agent loop for an agent whose code cannot change")
    .argument("<class>")
    .argument("[command...]", "after --: a command that is the agent")
    .option("--a2a <url>", "the agent speaks A2A")
    .option("--http <url>", "the agent takes a POST")
    .requiredOption("--reads <fields>", "its premises: it is called when one changes", several)
    .option("--writes <fields>", "what it may write", several)
    .option("--filter <field=value>", "only records with this value; may be repeated", repeated)
    .option("--claim <field>", "a task to hold meanwhile, so that copies share the work")
    .option("--lease <seconds>", "default: the class's", wholeNumber)
    .option("--concurrency <records>", "default: 1", wholeNumber)
    .option("--timeout <duration>", "how long the agent may take", "10m")
    .action(async (name, command, flags) =>
      (await import("./sidecar.ts")).sidecarCommand(name, command, flags),
    );
}
