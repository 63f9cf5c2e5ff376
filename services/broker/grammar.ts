// A command is read into its parts, and what runs is written again from those parts, each flag as
// `--name=value`. So the program cannot read the words in another way than the policy did.

/** Why a command may not run. The message names a verb or a flag, and never a value. */
export interface Block {
  rule: string;
  message: string;
}

interface Flag {
  name: string;
  takesValue: boolean;
}

/** By each spelling, dashes included. */
export type Flags = ReadonlyMap<string, Flag>;

/** From text such as `output|o= watch|w`, where `=` marks a flag that takes a value. */
export function flagsOf(text: string): Flags {
  return new Map(
    wordsOf(text).flatMap((word) => {
      const [name = "", short] = word.replace("=", "").split("|");
      const flag = { name, takesValue: word.endsWith("=") };
      return [`--${name}`, ...(short ? [`-${short}`] : [])].map((key) => [key, flag] as const);
    }),
  );
}

export function wordsOf(text: string): string[] {
  return text.split(/\s+/).filter(Boolean);
}

/** From each rule's flags, to each flag's rule. */
export function rulesOf(rules: Record<string, [why: string, flags: string]>) {
  return new Map(
    Object.entries(rules).flatMap(([rule, [why, flags]]) =>
      wordsOf(flags).map((flag) => [flag, { rule, message: `${flag} ${why}` }] as const),
    ),
  );
}

export interface Grammar {
  /** The first part of its rules' ids. */
  family: string;
  /** The flags that may stand anywhere. */
  common: Flags;
  /** By their words, such as `rollout status`: each with its own flags. */
  commands: ReadonlyMap<string, Flags>;
  /** Flags that are refused under a rule of their own. Any other unlisted flag is refused too. */
  forbidden: ReadonlyMap<string, Block>;
  /** The first words that metrics and the audit trail may name. */
  labels: ReadonlySet<string>;
  /** For the words of a command that is not listed. */
  refusal(words: readonly string[]): Block;
  /** What the flags' names alone cannot settle. */
  check(command: Command): Block | undefined;
}

export interface Command {
  words: string[];
  /** In order, by long name. A switch without a value has none. */
  flags: [name: string, value?: string][];
  operands: string[];
}

/** Of a flag that is given twice, the last counts. */
export function flagValue({ flags }: Command, name: string): string | undefined {
  return flags.findLast(([given]) => given === name)?.[1];
}

export function argumentsOf({ words, flags, operands }: Command): string[] {
  const written = flags.map(
    ([name, value]) => `--${name}${value === undefined ? "" : `=${value}`}`,
  );
  return [...words, ...operands, ...written];
}

function unlisted({ family, forbidden }: Grammar, spelling: string, verbIsKnown: boolean): Block {
  const name = /^--?[A-Za-z][a-z-]{0,40}$/.test(spelling) ? spelling : "a flag";
  return (
    forbidden.get(spelling) ??
    (verbIsKnown
      ? { rule: `${family}.flag-not-allowed`, message: `${name} is not allowed with this command` }
      : { rule: `${family}.unreadable-command`, message: `put the verb before ${name}` })
  );
}

/** One word of flags, such as `--output=wide` or `-Aowide`. A value may come from `rest`. */
function readFlags(grammar: Grammar, command: Command, word: string, rest: Iterator<string>) {
  const own = grammar.commands.get(command.words.join(" "));
  const isLong = word.startsWith("--");
  for (let at = 1; ; at += 1) {
    const spelling = isLong ? (word.split("=", 1)[0] ?? "") : `-${word.charAt(at)}`;
    const tail = word.slice(isLong ? spelling.length : at + 1);
    const flag = own?.get(spelling) ?? grammar.common.get(spelling);
    if (!flag) return unlisted(grammar, spelling, own !== undefined);
    const attached = tail.startsWith("=") ? tail.slice(1) : undefined;
    const value: string | undefined =
      attached ?? (flag.takesValue ? tail || rest.next().value : undefined);
    if (flag.takesValue && value === undefined)
      return { rule: `${grammar.family}.unreadable-command`, message: `${spelling} needs a value` };
    command.flags.push([flag.name, value]);
    if (value !== undefined || tail === "") return undefined;
  }
}

/** `command` holds as much as was read before a block. */
export function read(
  grammar: Grammar,
  args: readonly string[],
): { command: Command; block?: Block } {
  const command: Command = { words: [], flags: [], operands: [] };
  const isListed = () => grammar.commands.has(command.words.join(" "));
  const rest = args.values();
  for (const word of rest) {
    if (word.startsWith("-")) {
      const block = readFlags(grammar, command, word, rest);
      if (block) return { command, block };
    } else if (isListed()) {
      command.operands.push(word);
    } else {
      const start = `${[...command.words, word].join(" ")} `;
      command.words.push(word);
      const leads = [...grammar.commands.keys()].some((path) => `${path} `.startsWith(start));
      if (!leads || word.includes(" ")) return { command, block: grammar.refusal(command.words) };
    }
  }
  return { command, block: isListed() ? grammar.check(command) : grammar.refusal(command.words) };
}

/** The word that a command is counted under. */
export function labelOf({ labels }: Grammar, words: readonly string[]): string {
  const word = words.find((word) => word !== "alpha" && word !== "beta") ?? "";
  return labels.has(word) ? word : "other";
}
