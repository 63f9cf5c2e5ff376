import type { RecordView } from "../../schemas/record-views.ts";
import { plain } from "../cli/output.ts";

interface Revision {
  version: number;
  author: string | null;
  time: string | null;
  value?: unknown;
}

/** An entry is only ever added, or, looking backwards, not there yet. */
export interface FieldChange {
  field: string;
  removed: Revision[];
  added: Revision[];
}

function revisionsOf({ fields, checkpoints = {} }: RecordView): Map<string, Revision[]> {
  const saved = Object.entries(checkpoints).map(
    ([role, { sections: value, ...rest }]): [string, Revision[]] => [
      `checkpoint (${role})`,
      [{ ...rest, value }],
    ],
  );
  const held = Object.entries(fields).map(([name, field]): [string, Revision[]] => [
    name,
    field.entries ?? (field.version > 0 ? [field] : []),
  ]);
  return new Map([...held, ...saved]);
}

export function changesBetween(from: RecordView, to: RecordView): FieldChange[] {
  const [before, after] = [revisionsOf(from), revisionsOf(to)];
  // A renewal changes a claim's value and keeps its version.
  const keyOf = ({ version, value }: Revision) => JSON.stringify([version, value]);
  const without = (some: Revision[] = [], others: Revision[] = []) => {
    const keys = new Set(others.map(keyOf));
    return some.filter((revision) => !keys.has(keyOf(revision)));
  };
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((field) => ({
      field,
      removed: without(before.get(field), after.get(field)),
      added: without(after.get(field), before.get(field)),
    }))
    .filter(({ removed, added }) => removed.length + added.length > 0);
}

export function changesText(changes: FieldChange[]): string {
  const line = (sign: string) => (one: Revision) =>
    `${sign} @${one.version}  ${plain(one.author)}  ${plain(one.value ?? "(none)")}`;
  const blocks = changes.map(({ field, removed, added }) =>
    [field, ...removed.map(line("-")), ...added.map(line("+"))].join("\n"),
  );
  return blocks.join("\n\n") || "Nothing changed.";
}
