#!/usr/bin/env node
import { Argument } from "commander";
import { serviceNames } from "../service-names.ts";
import { auditCommands } from "./audit.ts";
import { brakesCommands } from "./brakes.ts";
import { doctorCommands } from "./doctor.ts";
import { execCommands } from "./exec.ts";
import { forensicsCommands } from "./forensics.ts";
import { incidentCommands } from "./incidents.ts";
import { keyCommands } from "./keys.ts";
import { clientCommand, createProgram, runProgram, wholeNumber } from "./program.ts";
import { suggestCommands } from "./suggest.ts";
import { usageCommands } from "./usage.ts";

const program = createProgram("fleetlog", "The event log behind a fleet of agents.");

// The servers are imported only when asked for, which keeps every other command quick.
program
  .command("dev")
  .description("run everything, on a private NATS and Postgres")
  .option("--data <dir>", "where to keep it all (default: FLEETLOG_DATA, or .fleetlog)")
  .option("--port <n>", "0 picks a free one (default: 7420, if it is free)", wholeNumber)
  .option("--kubeconfig <file>", "watch its clusters; without it, none is contacted")
  .option("--triage <file>", "triage configuration (default: FLEETLOG_TRIAGE)")
  .option("--chat <file>", "chat configuration (default: FLEETLOG_CHAT)")
  .option("--demo", "play an incident through the API")
  .action(async (options) => (await import("./servers.ts")).dev(options));

program
  .command("serve")
  .description("run services on NATS_URL and DATABASE_URL")
  .addArgument(new Argument("[service...]", "default: all").choices(serviceNames))
  .option("--port <n>", "0 picks a free one (default: FLEETLOG_PORT, or 7420)", wholeNumber)
  .action(async (names, options) => (await import("./servers.ts")).serve(names, options));

clientCommand(program, "chat", "talk to the agent")
  .argument("[message...]", "say just this, and print the answer")
  .option("--session <name>", "go on with this conversation (default: a new one)")
  .action(async (words, options) => (await import("./chat.ts")).chatCommand(words, options));

forensicsCommands(program);
incidentCommands(program);
execCommands(program);
suggestCommands(program);
auditCommands(program);
doctorCommands(program);
brakesCommands(program);
usageCommands(program);
keyCommands(program);

clientCommand(program, "mcp", "serve the MCP tools on standard input and output").action(
  async (options) => (await import("./mcp.ts")).mcpCommand(options),
);

program
  .command("crd")
  .description("print the SharedContext CRD, for kubectl apply -f -")
  .action(async () => {
    const { sharedContextCrd } = await import("../../schemas/crd.ts");
    console.log(JSON.stringify(sharedContextCrd(), null, 2));
  });

await runProgram(program);
