import type { Command } from "commander";
import type { Usage } from "../../schemas/usage.ts";
import { show, table } from "./output.ts";
import { type Common, clientCommand, connect } from "./program.ts";

export function usageCommands(program: Command): void {
  clientCommand(
    program,
    "usage",
    "count commands, incidents, pull requests, chat and clusters",
  ).action(async (options: Common) => {
    const usage = await connect(options).call<Usage>({ path: "/v1/usage", timeoutMs: 300_000 });
    await show(options, usage, () => table(["FIGURE", "COUNT"], Object.entries(usage)));
  });
}
