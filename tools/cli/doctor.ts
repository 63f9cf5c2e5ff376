import type { Command } from "commander";
import { print } from "./output.ts";
import { clientCommand } from "./program.ts";

export function doctorCommands(program: Command): void {
  clientCommand(program, "doctor", "check the installation, and say how to fix what is wrong")
    .option("--live", "also make a round trip to each chat platform, GitHub and the model")
    .action(async (options) => (await import("./diagnose.ts")).doctorCommand(options));

  const config = program.command("config").description("work with the configuration file");
  config
    .command("check")
    .description("check the file, with the environment's overrides")
    .argument("[file]", "default: FLEETLOG_CONFIG")
    .action(async (file) => (await import("./config-check.ts")).checkConfig(file));
  config
    .command("schema")
    .description("print the file's JSON Schema")
    .action(async () => {
      const { configJsonSchema } = await import("../../schemas/config-file.ts");
      await print(JSON.stringify(configJsonSchema(), null, 2));
    });
  config
    .command("reference")
    .description("print every key and variable, as Markdown")
    .action(async () => print((await import("./config-reference.ts")).configReference()));
}
