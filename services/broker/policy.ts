import { gcloud } from "./gcloud-policy.ts";
import { type Block, type Command, labelOf, read } from "./grammar.ts";
import { kubectl } from "./kubectl-policy.ts";

const grammars = { kubectl, gcloud };
export type Program = keyof typeof grammars;

/** `tool` and `subcommand` are words of a closed vocabulary, whatever was sent. */
export type Verdict = { subcommand: string } & (
  | { tool: Program; command: Command; block?: undefined }
  | { tool: Program | "other"; block: Block }
);

/** Pure. Whatever is not listed is blocked. */
export function judge([tool, ...args]: readonly string[]): Verdict {
  if (tool !== "kubectl" && tool !== "gcloud") {
    const message = "the broker runs kubectl and gcloud, by those names and with no shell";
    return { tool: "other", subcommand: "other", block: { rule: "executable.allowlist", message } };
  }
  const { command, block } = read(grammars[tool], args);
  const subcommand = labelOf(grammars[tool], command.words);
  return block ? { tool, subcommand, block } : { tool, subcommand, command };
}
