import assert from "node:assert/strict";
import { Turn } from "../../services/gateway/turn.ts";
import { classKind } from "../../services/records/kind.ts";
import { Clock } from "../../streams/clock.ts";
import { Aggregates } from "../../streams/index.ts";
import { Snapshots } from "../../streams/snapshots.ts";
import { Tail } from "../../streams/tail.ts";
import type { Swap } from "./ambient.ts";
import { JetStream } from "./jetstream.ts";
import { Platform } from "./platform.ts";
import { breaches, ruleNames } from "./rules.ts";
import { simulate } from "./simulate.ts";
import { MemoryStore } from "./stores.ts";

/** Puts `change` in a method's place, and gives it the method. */
const around = (object, name: string, change): Swap => [
  object,
  name,
  (original) =>
    function (...values) {
      return change.call(this, original.bind(this), ...values);
    },
];

const decidingWrites = (change) =>
  around(classKind, "decide", (decide, state, command, time) =>
    command.writes ? change(decide, state, command, time) : decide(state, command, time),
  );

const premisesUnchecked = decidingWrites((decide, state, command, time) => {
  const writes = command.writes.map((write) => ({ ...write, based_on: undefined }));
  const decision = decide(state, { ...command, writes }, time);
  for (const { data } of decision.facts)
    if (data.op === "append") data.based_on = command.writes[0].based_on;
  return decision;
});

const claimsUnchecked = decidingWrites((decide, state, command, time) => {
  const record = state.records.get(command.id);
  if (command.writes[0].op !== "claim" || !record?.fields.fix) return decide(state, command, time);
  const fields = { ...record.fields, fix: { ...record.fields.fix, lease: undefined } };
  const records = new Map([[command.id, { ...record, fields }]]);
  return decide({ ...state, records }, command, time);
});

const keysForgotten = decidingWrites((decide, state, command, time) =>
  decide(state, { ...command, idempotency: undefined }, time),
);

const acknowledgedAnyway = decidingWrites((decide, ...values) => {
  const decision = decide(...values);
  return Math.random() < 0.1 ? { ...decision, facts: [] } : decision;
});

const unconditional = (prefix: string) =>
  around(JetStream.prototype, "store", (store, stream, message, link) => {
    const headers = message.headers.replace("Nats-Expected", "Ignored");
    return store(
      stream,
      message.subject.startsWith(prefix) ? { ...message, headers } : message,
      link,
    );
  });

const readsFromMemory = around(Aggregates.prototype, "read", async function (_read, name) {
  return this.peek(name);
});

const clocksTrusted = around(Clock.prototype, "check", async () => {});

const messagesForgotten = around(Tail.prototype, "apply", (apply, instance, ...commit) => {
  apply(instance, ...commit);
  instance.state.handled?.clear();
});

const endedTasksRunOn = around(Turn.prototype, "end", function (end, task, ...values) {
  end(task, ...values);
  if (task.state === "working" && values[1] === "supervisor")
    this.change(task, { state: "working" });
});

const postsWithoutLooking = around(Platform.prototype, "post", (post, message) =>
  post({ ...message, repeated: false }),
);

const tailStartsLate = around(Snapshots.prototype, "load", async (load, masked) => {
  const snapshot = await load(masked);
  return snapshot && { ...snapshot, after: snapshot.after + 1 };
});

const checkpointOutsideTransaction = around(MemoryStore.prototype, "connect", (connect) => {
  const connection = connect();
  const query = async (text, values) => {
    const result = await connection.query(text, values);
    if (text.startsWith("UPDATE")) await connection.query("COMMIT");
    return result;
  };
  return { ...connection, query };
});

const nothingLapses = around(
  Aggregates.prototype,
  "execute",
  async (execute, name, command, ...rest) =>
    command.expire ? undefined : execute(name, command, ...rest),
);

const breakages: [rule: string, when: string, Swap][] = [
  ["no accepted write had a moved premise", "premises go unchecked", premisesUnchecked],
  ["no accepted write had a moved premise", "commits are unconditional", unconditional("kslate.")],
  ["no acknowledged write is lost or doubled", "idempotency keys are forgotten", keysForgotten],
  ["no acknowledged write is lost or doubled", "a write is only answered", acknowledgedAnyway],
  ["a read sees every earlier write", "reads do not ask the leader", readsFromMemory],
  ["a lease has one holder", "claims go unchecked", claimsUnchecked],
  ["a run or an attempt has one holder", "leases race", unconditional("decisions.effects")],
  ["time neither goes back nor runs ahead", "any clock is trusted", clocksTrusted],
  ["a message is handled once", "its id is not kept", messagesForgotten],
  ["a task has one terminal", "a stopped task runs on", endedTasksRunOn],
  ["a task has one terminal", "replicas race", unconditional("decisions.gateway")],
  ["an effect shows once", "a second attempt does not look first", postsWithoutLooking],
  ["a snapshot with its tail equals live state", "the tail starts late", tailStartsLate],
  ["a rebuild equals the live rows", "the checkpoint moves alone", checkpointOutsideTransaction],
  ["the fleet recovers", "nothing lapses", nothingLapses],
];

describe("the simulator's checkers", () => {
  for (const [rule, when, breakage] of breakages) {
    it(`"${rule}" fails when ${when}`, async () => {
      for (let seed = 1; seed <= 200; seed++)
        if (breaches(await simulate(seed, { breakages: [breakage] }))[rule]) return;
      assert.fail("it held for 200 seeds");
    });
  }

  it("are each shown to fail", () => {
    assert.deepEqual([...new Set(breakages.map(([rule]) => rule))], ruleNames);
  });
});
