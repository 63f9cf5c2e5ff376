import { LRUCache } from "lru-cache";
import { endOf, isAfter, type Position } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { type HistoryEvent, isHistoryEvent } from "../../schemas/record-events.ts";
import { type Commit, getCommit, type Log, readCommits } from "../../streams/index.ts";
import { sizeOf } from "./state.ts";

/** Commits fetched at once. Each may be a megabyte. */
const fetchWidth = 16;

export interface Placed {
  event: HistoryEvent;
  position: Position;
}

function placedIn(commit: Commit, after: Position, record?: string): Placed[] {
  return commit.decode().flatMap((event, index) => {
    if (event instanceof Error || !isHistoryEvent(event)) return [];
    const position = { sequence: commit.sequence, index };
    const wanted = isAfter(position, after) && (record === undefined || event.record === record);
    return wanted ? [{ event, position }] : [];
  });
}

/** One record's events, straight from the commits that hold them. Postgres plays no part. */
export async function* recordEvents(
  log: Log,
  record: string,
  commits: readonly number[],
  after: Position,
): AsyncGenerator<Placed[]> {
  const wanted = commits.filter((sequence) => sequence >= after.sequence);
  // The next are on their way while one is decoded.
  const fetching: Promise<Commit | undefined>[] = [];
  for (let asked = 0; asked < wanted.length || fetching.length > 0;) {
    for (const sequence of wanted.slice(asked, asked + fetchWidth - fetching.length)) {
      const fetched = getCommit(log, "RECORDS", sequence);
      // One that fails before its turn must not count as unhandled.
      fetched.catch(() => {});
      fetching.push(fetched);
      asked += 1;
    }
    const commit = await fetching.shift();
    if (!commit) throw new FleetlogError("LOG_DIVERGED", `the log has lost part of ${record}`);
    yield placedIn(commit, after, record);
  }
}

/** The histories that were read last: whoever looks at one moment soon looks at the next. */
export class Histories {
  readonly #kept = new LRUCache<string, Placed[]>({
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: (placed) => placed.reduce((sum, { event }) => sum + sizeOf(event), 1),
  });

  constructor(private readonly log: Log) {}

  async of(record: string, commits: readonly number[]): Promise<Placed[]> {
    const known = this.#kept.get(record) ?? [];
    const last = known.at(-1)?.position.sequence ?? 0;
    const later = commits.filter((sequence) => sequence > last);
    if (later.length === 0) return known;
    const history = [...known];
    for await (const placed of recordEvents(this.log, record, later, endOf(last))) {
      history.push(...placed);
    }
    this.#kept.set(record, history);
    return history;
  }
}

/** Every record's events in one class. */
export async function* classEvents(
  log: Log,
  subject: string,
  after: Position,
  until: number,
): AsyncGenerator<Placed[]> {
  const range = { filter: subject, after: Math.max(0, after.sequence - 1), until };
  for await (const { items } of readCommits(log, "RECORDS", range)) {
    for (const commit of items) yield placedIn(commit, after);
  }
}
