import type { Command } from "commander";
import type { Prepared, Submitted } from "../../schemas/suggestions.ts";
import { note, print, show } from "./output.ts";
import { type Common, clientCommand, connect, several } from "./program.ts";

/** A large repository is fetched from GitHub within the request. */
const timeoutMs = 15 * 60_000;

interface Topic extends Common {
  branch: string;
  repo?: string;
}

interface Submission extends Topic {
  title?: string;
  bodyFile?: string;
  record?: string;
  basedOn?: string[];
}

async function prepare(options: Topic & { force?: boolean }): Promise<void> {
  const body = { repository: options.repo, branch: options.branch };
  const path = "/v1/suggestions/prepare";
  const [prepared, { WorkingCopy }] = await Promise.all([
    connect(options).call<Prepared>({ method: "POST", path, body, timeoutMs }),
    import("./working-copy.ts"),
  ]);
  const copy = new WorkingCopy(prepared.repository, prepared.branch);
  await copy.fill(prepared, options.force ?? false);
  await print(JSON.stringify({ workspace: copy.path, ...prepared, bundle: undefined }, null, 2));
}

async function submit(options: Submission): Promise<void> {
  const { branch, repo: repository, title, bodyFile, record, basedOn: based_on } = options;
  const [{ WorkingCopy }, { readText }, { parseOrThrow }, { CommitsSuggestion }] =
    await Promise.all([
      import("./working-copy.ts"),
      import("../../services/runtime/documents.ts"),
      import("../../schemas/errors.ts"),
      import("../../schemas/suggestions.ts"),
    ]);
  const text =
    bodyFile === undefined ? undefined : (await readText(bodyFile)).replace(/\r\n?/g, "\n");
  // Before anything is committed under a title that the server would refuse.
  const given = { repository, branch, title, body: text, record, based_on, expected: null };
  const words = parseOrThrow(CommitsSuggestion, given);
  const copy = await WorkingCopy.find(branch, repository);
  const body = { ...words, repository: copy.repository, ...(await copy.record(words.title)) };
  const call = { method: "POST", path: "/v1/suggestions", body, timeoutMs } as const;
  const submitted = await connect(options).call<Submitted>(call);
  await copy.published(submitted.head);
  const { opened, pushed, number } = submitted;
  note(`${opened ? "Opened" : pushed ? "Extended" : "No new commit for"} #${number}.`);
  await show(options, submitted, ({ url }) => url);
}

export function suggestCommands(program: Command): void {
  const suggest = program.command("suggest").description("change a repository by pull request");
  const onBranch = (name: string, description: string) =>
    clientCommand(suggest, name, description)
      .requiredOption("--branch <name>", "platform-agent/<change_type>-<target_id>")
      .option("--repo <owner/name>", "needed if there are several");

  onBranch("prepare", "make a private copy for a branch, and print its path as JSON")
    .option("--force", "discard work in the copy that was never sent up")
    .action(prepare);

  onBranch("submit", "commit the copy's tracked files, and open or extend the pull request")
    .option("--title <text>", "of the pull request, and of the commit if one is needed")
    .option("--body-file <file>", "the description, in Markdown; - is standard input")
    .option("--record <class/id>", "the record that this carries out")
    .option("--based-on <premise>", "such as planned_action@2; may be repeated", several)
    .action(submit);
}
