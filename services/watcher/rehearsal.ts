import { setImmediate as nextTurn } from "node:timers/promises";
import type { ClusterInput } from "../../schemas/cluster.ts";
import {
  incidentNoted,
  incidentOpened,
  type Rehearsal,
  type RehearsalRequest,
  type Rehearsed,
  type TriageConfig,
  triageDecided,
} from "../../schemas/triage.ts";
import { headOf, inputsIn, type Log, readCommits, stampSlackMs } from "../../streams/index.ts";
import { type Command, decide } from "./decide.ts";
import { evolve } from "./evolve.ts";
import { compact, initialState } from "./state.ts";

/** Triage in memory, in a world where nobody claims anything, so a recovery closes its incident. */
export class Rehearser {
  readonly state = initialState();
  readonly incidents = new Map<string, Rehearsed>();
  #fed = 0;
  #ticked = "";

  constructor(private readonly config: TriageConfig) {}

  feed(input: ClusterInput) {
    // Once a second of the past is as fine as the real clock.
    if (input.time.slice(0, 19) > this.#ticked) this.tick(input.time);
    if (++this.#fed % 100_000 === 0) compact(this.state, input.time);
    const inputs = [{ position: { sequence: this.#fed, index: 0 }, input }];
    return this.run({ config: this.config, logId: "", inputs }, input.time);
  }

  tick(time: string) {
    this.#ticked = time.slice(0, 19);
    const facts = this.run({ config: this.config, tick: time }, time);
    const recovered = facts.flatMap((fact) =>
      fact.type === incidentNoted && fact.data.kind === "recovery" ? fact.record : [],
    );
    this.run(
      {
        config: this.config,
        closures: recovered.map((record) => ({ record, time, byTriage: true })),
      },
      time,
    );
    return facts;
  }

  run(command: Command, time: string) {
    const { facts } = decide(this.state, command, time);
    for (const fact of facts) {
      evolve(this.state, fact);
      if (fact.type === incidentOpened) {
        const { cause, at: opened_at, severity, text: symptom } = fact.data;
        this.incidents.set(fact.record, { cause, opened_at, severity, symptom, inputs: 0 });
      }
      const incident = fact.type === triageDecided && this.incidents.get(fact.record ?? "");
      if (incident) incident.inputs += 1;
    }
    return facts;
  }
}

/** Pairs incidents of the same cause, those that open at the same time first. */
function compare(current: Rehearsed[], changed: Rehearsed[]): Omit<Rehearsal, "inputs"> {
  const unpaired = Map.groupBy(changed, ({ cause }) => cause);
  const take = ({ cause }: Rehearsed, fits: (other: Rehearsed) => boolean) => {
    const index = unpaired.get(cause)?.findIndex(fits) ?? -1;
    return index < 0 ? undefined : unpaired.get(cause)?.splice(index, 1)[0];
  };
  const exact = current.map((one) => take(one, (other) => other.opened_at === one.opened_at));
  const pairs = current.map((one, index) => ({
    current: one,
    changed: exact[index] ?? take(one, () => true),
  }));
  const different = pairs.filter(
    (pair) => JSON.stringify(pair.current) !== JSON.stringify(pair.changed),
  );
  const added = [...unpaired.values()].flat().map((one) => ({ changed: one }));
  return { same: pairs.length - different.length, differences: [...different, ...added] };
}

/** Runs the present and a changed configuration over one stretch of the log, in memory. */
export async function rehearse(
  log: Log,
  present: TriageConfig,
  request: RehearsalRequest,
  signal: AbortSignal,
): Promise<Rehearsal> {
  const { since, until = Date.now() } = request;
  const both = [new Rehearser(present), new Rehearser(request.config)] as const;
  const range = {
    sinceMs: since - stampSlackMs,
    until: (await headOf(log, "CLUSTER")).last,
    signal,
  };
  let inputs = 0;
  for await (const { items } of readCommits(log, "CLUSTER", range)) {
    let timeMs = 0;
    for (const { input } of await inputsIn(log, items)) {
      timeMs = input ? Date.parse(input.time) : timeMs;
      if (!input?.cluster || timeMs < since || timeMs > until) continue;
      for (const rehearser of both) rehearser.feed(input as ClusterInput);
      if (++inputs % 200 === 0) await nextTurn();
    }
    if (timeMs > until + stampSlackMs) break;
  }
  signal.throwIfAborted();
  return { inputs, ...compare([...both[0].incidents.values()], [...both[1].incidents.values()]) };
}
