import assert from "node:assert/strict";
import * as fc from "fast-check";
import { checkFlat, checkOnce, checkSame } from "../../../tools/chaos/check-outcomes.ts";
import { checkRecords } from "../../../tools/chaos/check-records.ts";
import { Dice } from "../../../tools/chaos/dice.ts";
import { times } from "../../support/eventually.ts";

const record = "chaos/a";
const at = (second) => new Date(second * 1000).toISOString();
const logged = (id, op, field, version, rest = {}) => ({
  ...{ record, evidence: id, op, field, version, value: id, author: "one", based_on: [] },
  ...{ time: at(0), ...rest },
});
const plan = (id, version, rest = {}) => logged(id, "set", "plan", version, rest);
const claim = (id, version, rest = {}) =>
  logged(id, "claim", "job", version, { expires_at: at(2), ...rest });
const lapse = (version, second) => logged(null, "lapse", "job", version, { time: at(second) });

const sent = (id, startMs, endMs, rest) => ({ id, record, op: "set", startMs, endMs, ...rest });
const ok = (id, startMs, endMs, version) => sent(id, startMs, endMs, { outcome: "ok", version });
const unknown = (id, startMs = 0) => sent(id, startMs, startMs + 1, { outcome: "unknown" });
const refused = (id, startMs, saw) => sent(id, startMs, startMs + 1, { outcome: "refused", saw });
const read = (startMs, endMs, saw, plan?) =>
  sent("read", startMs, endMs, { op: "read", outcome: "ok", saw, plan });

const rulesOf = (violations) => [...new Set(violations.map(({ rule }) => rule))];
const broken = (operations, log) => rulesOf(checkRecords(operations, log));
/** For the rules that the log alone decides. */
const brokenIn = (log) =>
  broken(
    log.filter(({ evidence }) => evidence).map(({ evidence }) => unknown(evidence)),
    log,
  );

describe("the chaos checker", () => {
  const [a, b] = [plan("a", 1), plan("b", 2)];
  const action = logged("x", "set", "action", 1);

  for (const [what, operations, log] of [
    ["a read of an overwritten version", [ok("a", 0, 1, 1), read(2, 3, { plan: 0 })], [a]],
    ["a read of a write not yet sent", [read(0, 1, { plan: 1 }), ok("a", 2, 3, 1)], [a]],
    ["a read of a version that never was", [ok("a", 0, 1, 1), read(2, 3, { plan: 2 })], [a]],
    ["a read of another value", [ok("a", 0, 1, 1), read(2, 3, { plan: 1 }, "z")], [a]],
    ["reads that go back", [unknown("a"), read(2, 3, { plan: 1 }), read(4, 5, { plan: 0 })], [a]],
    ["writes against their order", [ok("b", 0, 1, 2), ok("a", 2, 3, 1)], [a, b]],
    ["a refusal from an old state", [ok("a", 0, 1, 1), refused("b", 2, { plan: 0 })], [a]],
    [
      "a read of fields that never stood together",
      [unknown("a"), unknown("x"), read(0, 9, { plan: 0, action: 1 })],
      [a, action],
    ],
  ]) {
    it(`finds ${what}`, () => assert.deepEqual(broken(operations, log), ["linearizable"]));
  }

  for (const [rule, operations, log] of [
    ["no lost acknowledgement", [ok("a", 0, 1, 1)], []],
    ["no lost acknowledgement", [ok("a", 0, 1, 1), ok("b", 0, 1, 1)], [a]],
    ["a refusal stores nothing", [refused("a", 0, {})], [a]],
    ["stored once", [unknown("a")], [a, plan("a", 2)]],
    ["stored once", [unknown("b")], [a]],
  ]) {
    it(`finds a breach of "${rule}"`, () => assert.deepEqual(broken(operations, log), [rule]));
  }

  for (const [rule, what, log] of [
    ["no stale write", "a moved premise", [a, { ...action, based_on: ["plan@0"] }]],
    ["no stale write", "an old expected version", [a, { ...b, expected_version: 0 }]],
    ["no stale write", "one version twice", [a, plan("b", 1)]],
    ["one lease holder", "a second claim", [claim("a", 1), claim("b", 2)]],
    ["one lease holder", "an early lapse", [claim("a", 1), lapse(2, 1)]],
    [
      "one lease holder",
      "a late renewal",
      [claim("a", 1), claim("b", 1, { op: "renew", time: at(2) })],
    ],
    [
      "one lease holder",
      "another's release",
      [claim("a", 1), claim("b", 2, { op: "release", author: "two" })],
    ],
  ]) {
    it(`finds ${what}`, () => assert.deepEqual(brokenIn(log), [rule]));
  }

  it("passes a lease that is renewed, lapses and is taken over", () => {
    const renewal = claim("b", 1, { op: "renew", time: at(1), expires_at: at(3) });
    const next = claim("c", 3, { time: at(3), author: "two" });
    assert.deepEqual(brokenIn([claim("a", 1), renewal, lapse(2, 3), next]), []);
  });

  it("lets a write of unknown outcome land long after, or never", () => {
    const reads = [read(5, 6, { plan: 0 }), read(7, 8, { plan: 1 }, "a")];
    assert.deepEqual(broken([unknown("a"), unknown("b"), ...reads], [a]), []);
  });

  it("passes any history in which each operation took effect between its start and end", async () => {
    const steps = fc.array(fc.tuple(fc.boolean(), fc.nat(5), fc.nat(5)), { maxLength: 30 });
    await fc.assert(
      fc.property(steps, (drawn) => {
        const log = [];
        const operations = drawn.map(([writes, before, after], now) => {
          if (!writes) return read(now - before, now + after, { plan: log.length });
          return ok(
            `w${now}`,
            now - before,
            now + after,
            log.push(plan(`w${now}`, log.length + 1)),
          );
        });
        assert.deepEqual(broken(operations, log), []);
      }),
    );
  });

  it("finds an input, a terminal or an effect that is missing or there twice", () => {
    assert.deepEqual(checkOnce("once", ["a", "b", "c"], ["a", "c", "c", "d"]), [
      { rule: "once", detail: "b is missing" },
      { rule: "once", detail: "c is there 2 times" },
    ]);
  });

  it("finds the first row in which a rebuild differs", () => {
    assert.deepEqual(checkSame("same", [{ a: 1 }], [{ a: 1 }]), []);
    assert.deepEqual(checkSame("same", [1], [1, 2]), [
      { rule: "same", detail: "row 1 is 2, not nothing" },
    ]);
  });

  it("tells a leak from warming up and from a spike", () => {
    const series = (valueAt) =>
      times(40, (index) => ({ figure: "consumers", of: "all", value: valueAt(index) }));
    assert.deepEqual(rulesOf(checkFlat(series((index) => 3 * index))), ["flat"]);
    assert.deepEqual(checkFlat(series((index) => (index < 8 ? 0 : index === 35 ? 900 : 50))), []);
  });

  it("draws the same faults from the same seed", () => {
    const order = (seed) => new Dice(seed).shuffled([..."abcdefghi"]);
    assert.deepEqual(order("1"), order("1"));
    assert.notDeepEqual(order("1"), order("2"));
  });
});
