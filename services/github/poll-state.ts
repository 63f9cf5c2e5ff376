import { isDeepStrictEqual } from "node:util";
import type { Stored } from "../../schemas/envelope.ts";
import type { PollCursor } from "../../schemas/forge.ts";
import { type PollFact, pollAdvanced, pollLeased } from "../../schemas/github.ts";
import { after } from "../../schemas/time.ts";
import { type AggregateKind, type Decision, subjectOf, type Table } from "../../streams/index.ts";

interface PollState {
  /** Its one row names the replica that polls. */
  lease: Table<{ holder: string; expires_at: string }>;
  cursors: Table<PollCursor>;
}

type PollCommand =
  /** Takes or keeps the lease. For 0 ms, gives it up. */
  { lead: string; forMs: number } | { advance: string; from?: PollCursor; to: PollCursor };

/** The result says whether the replica may go on. */
function decide(state: PollState, command: PollCommand, time: string): Decision<PollFact, boolean> {
  if ("advance" in command) {
    const { advance: repository, from, to: cursor } = command;
    // A replica whose lease ran out during a poll must not set the cursor back.
    const current = isDeepStrictEqual(state.cursors.get(repository), from);
    const moves = current && !isDeepStrictEqual(from, cursor);
    return {
      facts: moves ? [{ type: pollAdvanced, data: { repository, cursor } }] : [],
      result: current,
    };
  }
  const { lead: holder, forMs } = command;
  const lease = state.lease.get("");
  const held = lease && lease.expires_at > time ? lease : undefined;
  if (held ? held.holder !== holder : forMs === 0) return { facts: [], result: false };
  if (held && forMs > 0 && held.expires_at > after(time, forMs / 2))
    return { facts: [], result: true };
  const data = { holder, expires_at: after(time, forMs) };
  return { facts: [{ type: pollLeased, data }], result: true };
}

function evolve(state: PollState, event: Stored<PollFact>): void {
  if (event.type === pollLeased) state.lease.set("", event.data);
  else if (event.type === pollAdvanced) state.cursors.set(event.data.repository, event.data.cursor);
}

export const pollsKind: AggregateKind<PollState, PollCommand, PollFact, boolean> = {
  name: "polls",
  stream: "DECISIONS",
  prefix: subjectOf("DECISIONS", "polls"),
  stateVersion: 1,
  initial: () => ({ lease: new Map(), cursors: new Map() }),
  decide,
  evolve,
};
