/** What a comment asks for, or why that cannot be told. */
export type Asked = { targets: string[] } | { mistake: "mid-sentence" | "no-target" };

/** A run of backticks opens a code span only if one of the same length follows. */
function withoutCode(line: string): string {
  const runs = [...line.matchAll(/`+/g)];
  const last = new Map(runs.map((run) => [run[0], run]));
  let visible = "";
  let from = 0;
  let open: string | undefined;
  for (const run of runs) {
    if (open === run[0]) {
      open = undefined;
      from = run.index + run[0].length;
    } else if (!open && last.get(run[0]) !== run) {
      open = run[0];
      visible += `${line.slice(from, run.index)}…`;
    }
  }
  return visible + line.slice(from);
}

/** The lines that a reader sees as the author's own words. */
function ownLines(body: string): string[] {
  let fence: string | undefined;
  return body
    .replace(/<!--[\s\S]*?(?:-->|$)/g, "")
    .split(/\r\n?|\n/)
    .filter((line) => {
      const [, marks, rest = ""] = /^\s*(`{3,}|~{3,})(.*)$/s.exec(line) ?? [];
      if (fence) {
        if (marks?.startsWith(fence) && rest.trim() === "") fence = undefined;
        return false;
      }
      if (marks && !rest.includes("`")) fence = marks;
      return !fence && !/^( {0,3}>| {4}|\t)/.test(line);
    });
}

/** Undefined if the comment is no attempt at `/remediate`. */
export function parseCommand(body: string): Asked | undefined {
  if (!/\/remediate/i.test(body)) return undefined;
  const targets = new Set<string>();
  let mistake: "mid-sentence" | "no-target" | undefined;
  for (const line of ownLines(body)) {
    const command = /^ {0,3}\/remediate(?=\s|$)(.*)$/is.exec(line);
    if (command) {
      const words = command[1]?.toLowerCase().match(/[^\s,`]+/g) ?? [];
      for (const word of words) targets.add(word);
      if (words.length === 0) mistake = "no-target";
    } else if (/(?<![\w/.-])\/remediate(?![\w/-])/i.test(withoutCode(line))) {
      mistake ??= "mid-sentence";
    }
  }
  return targets.size > 0 ? { targets: [...targets] } : mistake && { mistake };
}
