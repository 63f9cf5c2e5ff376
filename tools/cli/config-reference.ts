import { allSettings, type Setting } from "../../schemas/config-file.ts";

const introduction = `# Configuration

<!-- Made by: fleetlog config reference > docs/configuration.md -->

\`FLEETLOG_CONFIG\` names one YAML or JSON file, for \`fleetlog serve\` and \`fleetlog dev\`. Each key has
an environment variable, which overrides it. Either can be used alone.

\`\`\`yaml
natsUrlFile: /run/secrets/nats-url
databaseUrlFile: /run/secrets/database-url
replicas: 3
repositories: [acme/infra, acme/apps@release]
retentionCluster: 90d
chat:
  users:
    on-call: { slack: U0123456789 }
\`\`\`

| Command | |
|---|---|
| \`fleetlog config check [FILE]\` | Names each key that is wrong, and contacts nothing |
| \`fleetlog config schema\` | Prints the file's JSON Schema, for an editor or a pipeline |

- A **secret** can be read from a file: add \`File\` to its key, or \`_FILE\` to its variable.
- \`chat\`, \`triage\` and \`audits\` hold their settings in place, or name a file. The settings are on
  the pages for [chat](chat.md#settings), [incidents](incidents.md) and [audits](audit-checks.md).
- What a variable lists with commas can be a list in the file.
- An empty variable or key counts as not set. An unknown key is an error.
- Relative paths start at the working directory. Changes take effect at the next start.
- Traces use OpenTelemetry's own \`OTEL_*\` variables, which have no keys.
`;

const head = ["| Key | Variable | Default | |", "|---|---|---|---|"];

function row({ key, variable, usual = "", secret, description }: Setting): string {
  const code = (text: unknown) => (text === "" ? "" : `\`${text}\``);
  const cells = [code(key), code(variable), code(usual), description + (secret ? " Secret." : "")];
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}

/** docs/configuration.md */
export function configReference(): string {
  const tables = Array.from(
    Map.groupBy(allSettings(), ({ group }) => group),
    ([group, settings]) => [`## ${group}\n`, ...head, ...settings.map(row)],
  );
  return [introduction, ...tables.map((lines) => `${lines.join("\n")}\n`)].join("\n").trimEnd();
}
