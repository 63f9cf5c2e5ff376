import assert from "node:assert/strict";
import * as fc from "fast-check";
import { isHistoryEvent } from "../../../schemas/record-events.ts";
import { classKind } from "../../../services/records/kind.ts";
import { historyView } from "../../../services/records/views.ts";
import { draftOf } from "../../../streams/state.ts";
import {
  ack,
  append,
  Bench,
  checkpoint,
  claim,
  release,
  renew,
  set,
} from "../../support/specification.ts";
import { sharedContext } from "../../support/stack.ts";

const fields = {
  plain: { type: "string" },
  notes: { type: "append" },
  job: { type: "task", lease: "10s" },
  zzsecret: { type: "string", mode: "soft" },
};
const roles = {
  full: { identities: ["apikey:a", "apikey:b"], read: ["*"], write: ["*"], claim: ["*"] },
  limited: {
    identities: ["apikey:limited"],
    read: ["plain", "notes", "job"],
    write: ["plain", "notes"],
  },
};
const things = sharedContext("things", { fields, roles, checkpoint: { sections: ["goal"] } });

const version = fc.nat(3);
const premise = fc
  .tuple(fc.constantFrom(...Object.keys(fields)), version)
  .map((parts) => parts.join("@"));
const premises = fc.array(premise, { maxLength: 2 });
const write = fc
  .tuple(
    fc.oneof(
      version.map((expected_version) => set("plain", "text", { expected_version })),
      fc.constant(append("notes", "text")),
      fc.constant(set("zzsecret", "zzvalue", { evidence: "zzevidence" })),
      fc.constant(claim("job")),
      version.map((token) => renew("job", token)),
      version.map((token) => release("job", token)),
      fc.constant(checkpoint({ goal: "zzgoal" })),
      premise.map((one) => ack([one])),
    ),
    premises,
    fc.option(premise, { nil: undefined }),
  )
  .map(([write, based_on, evidence]) => ({ based_on, evidence, ...write }));
const steps = (callers, maxWrites) =>
  fc.array(
    fc.record({
      caller: fc.constantFrom(...callers),
      writes: fc.array(write, { minLength: 1, maxLength: maxWrites }),
      pause: fc.constantFrom(0, 0, 4, 11),
    }),
    { maxLength: 60, size: "max" },
  );

describe("records, for any sequence of writes", () => {
  it("accepts no write on a moved premise, and never gives a task two holders", async () => {
    await fc.assert(
      fc.property(steps(["a", "b"], 1), (steps) => {
        const bench = new Bench(things);
        for (const { caller, writes, pause } of steps) bench.wait(pause).write(caller, writes);
        // Checked from the events alone, without the product's state.
        const versions = {};
        let lease;
        for (const { outcome, data, actor, time } of bench.events.slice(1)) {
          const moved = (data.based_on ?? []).filter((one) => {
            const [field, cited] = one.split("@");
            return Number(cited) !== (versions[field] ?? 0);
          });
          if (lease && data.op !== "lapse")
            assert.ok(time < lease.until, "a lease outlived its end");
          assert.equal(outcome === "STALE_PREMISE", moved.length > 0);
          if (outcome !== "accepted") continue;
          assert.equal(data.version, (versions[data.field] ?? 0) + (data.op === "renew" ? 0 : 1));
          versions[data.field] = data.version;
          if (data.op === "claim") assert.equal(lease, undefined);
          if (["renew", "release"].includes(data.op))
            assert.deepEqual([actor, data.expected_version], lease.holder);
          if (data.op === "lapse") assert.ok(time >= lease.until);
          if (data.field === "job")
            lease = data.expires_at && { holder: [actor, data.version], until: data.expires_at };
        }
      }),
      { numRuns: 300 },
    );
  });

  it("shows a hidden field nowhere: not in reads, history or refusals", async () => {
    await fc.assert(
      fc.property(steps(["a", "limited"], 3), (steps) => {
        const bench = new Bench(things);
        const seen = [];
        for (const { caller, writes, pause } of steps) {
          // A role may read its own checkpoints.
          if (caller === "limited" && writes.some(({ op }) => op === "checkpoint")) continue;
          const answer = bench.wait(pause).write(caller, writes);
          const namedIt = JSON.stringify(writes).includes("zz");
          if (caller === "limited" && !namedIt) seen.push(answer);
        }
        const position = { sequence: 1, index: 0 };
        seen.push(bench.view("limited"));
        seen.push(
          bench.events
            .filter(isHistoryEvent)
            .map((event) => historyView(event, position, bench.rights("limited"))),
        );
        assert.doesNotMatch(JSON.stringify(seen), /zz/);
      }),
      { numRuns: 300 },
    );
  });

  it("decides ahead on a draft exactly as on the state, and leaves the state alone", async () => {
    await fc.assert(
      fc.property(steps(["a", "limited"], 3), steps(["b"], 3), (committed, ahead) => {
        const [direct, drafting] = [new Bench(things), new Bench(things)];
        const play = (bench, steps) =>
          steps.map(({ caller, writes, pause }) => bench.wait(pause).write(caller, writes));
        for (const bench of [direct, drafting]) play(bench, committed);
        const { state } = drafting;
        const before = structuredClone(state);
        drafting.state = draftOf(state);
        assert.deepEqual(play(drafting, ahead), play(direct, ahead));
        assert.deepEqual(state, before);
      }),
      { numRuns: 60 },
    );
  });

  it("has a state that survives being a snapshot", async () => {
    await fc.assert(
      fc.property(steps(["a", "b"], 3), (steps) => {
        const bench = new Bench(things);
        for (const { caller, writes, pause } of steps) bench.wait(pause).write(caller, writes);
        const before = bench.view("a");
        classKind.compact(bench.state, bench.time);
        for (const [name, table] of Object.entries(bench.state)) {
          bench.state[name] = new Map(JSON.parse(JSON.stringify([...table])));
        }
        assert.deepEqual(bench.view("a"), before);
      }),
    );
  });
});
