import type { Command } from "commander";
import type { KeyView } from "../../schemas/keys.ts";
import { note, show, table } from "./output.ts";
import { clientCommand, connect, several } from "./program.ts";

const grants = "alerts, audits, classes, exec, forensics, keys, operate, suggest, tasks or vcs";

function keyTable(keys: KeyView[]): string {
  return table(
    ["ID", "IDENTITY", "GRANTS", "CREATED", "REVOKED"],
    keys.map((key) => [key.id, key.identity, key.grants.join(","), key.created_at, key.revoked_at]),
  );
}

export function keyCommands(program: Command): void {
  const keys = program.command("keys").description("create, list and revoke API keys");

  clientCommand(keys, "create", "create a key with the identity apikey:NAME, and print its token")
    .argument("<name>")
    .option("--grant <grant>", `${grants}; may be repeated`, several)
    .action(async (name, options) => {
      const key = await connect(options).createKey(name, options.grant);
      note(`Created key ${key.id} for ${key.identity}. Its token is shown only this once.`);
      await show(options, key, ({ token }) => token);
    });

  clientCommand(keys, "list", "list keys").action(async (options) =>
    show(options, await connect(options).listKeys(), keyTable),
  );

  clientCommand(keys, "revoke", "revoke a key by its id, or every key of a name")
    .argument("<name-or-id>")
    .action(async (key, options) =>
      show(options, await connect(options).revokeKeys(key), keyTable),
    );
}
