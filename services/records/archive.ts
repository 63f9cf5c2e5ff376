import { type Log, Shelf } from "../../streams/index.ts";

/** By class and id: the sequences of the commits that hold an archived record's history. */
export type Archive = Shelf<readonly number[]>;

export function openArchive(log: Log): Archive {
  return new Shelf(log, "archive");
}
