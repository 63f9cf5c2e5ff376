import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as fc from "fast-check";
import { agentAnswered, agentCalled, agentHeard, agentStepped } from "../../../schemas/agent.ts";
import { readInstructions } from "../../../services/agent/instructions.ts";
import { journalKind } from "../../../services/agent/journal.ts";
import { hintMs } from "../../../services/agent/model.ts";
import { nextOf } from "../../../services/agent/plan.ts";
import { messagesOf } from "../../../services/agent/prompt.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";

const at = (minutes) => new Date(Date.UTC(2027, 0, 2, 0, minutes)).toISOString();
const bounds = { steps: 40, tokens: 10_000, seconds: 3600 };
const heard = (text = "why?") => ({ type: agentHeard, time: at(0), data: { message: text, text } });
const step = (names, text = "", input_tokens = 1) => ({
  type: agentStepped,
  time: at(0),
  data: {
    text,
    input_tokens,
    output_tokens: 0,
    calls: names.map((name, index) => ({ id: `c${index}`, name, arguments: "{" })),
  },
});
const answer = (name, error?, minutes = 0, text = "no") => ({
  type: agentAnswered,
  time: at(minutes),
  data: { call: 0, name, error, text },
});
const tried = (name, error?, minutes?) => [step([name]), answer(name, error, minutes)];
const next = (entries, minutes = 0) => nextOf([heard(), ...entries], bounds, at(minutes));

describe("the agent's rules", () => {
  const defer = cleanup();

  it("stops at the fifth try at one blocker, unless the tool has worked or a person has spoken", () => {
    const four = [1, 2, 3, 4].flatMap(() => tried("write", "FORBIDDEN"));
    assert.deepEqual(next([...four, ...tried("read"), ...tried("write", "FORBIDDEN")]).end, {
      state: "failed",
      text: "I stopped, because write failed 5 times with FORBIDDEN. It last said: no",
    });
    for (const between of [tried("write"), [heard("try now")]])
      assert.deepEqual(next([...four, ...between, ...tried("write", "FORBIDDEN")]), { ask: true });
    assert.deepEqual(next([...four, ...tried("write", "STALE_PREMISE")]), { ask: true });
  });

  it("stops after ten minutes on one blocker", () => {
    const twice = (minutes) => [...tried("get", "BUSY"), ...tried("get", "BUSY", minutes)];
    assert.deepEqual(next(twice(9), 9), { ask: true });
    assert.match(next(twice(10), 10).end.text, /get failed for ten minutes with BUSY/);
  });

  it("bounds steps, tokens and time, and says how far it got", () => {
    const steps = Array.from({ length: 40 }, () => tried("get")).flat();
    assert.equal(next(steps).end.text, "I stopped, because a task may take 40 steps.");
    assert.equal(
      next([step(["get"], "It is DNS.", 10_000), answer("get")]).end.text,
      "I stopped, because a task may use 10000 tokens.\n\nWhere I had got to: It is DNS.",
    );
    assert.equal(next([step(["get"])], 60).end.text, "I stopped, because a task may take 3600 s.");
  });

  it("knows after a crash which call was under way", () => {
    const called = (call) => ({ type: agentCalled, time: at(0), data: { call } });
    const before = [step(["a", "b"]), called(0), answer("a")];
    assert.deepEqual(
      [before, [...before, called(1)]]
        .map((all) => next(all).call)
        .map(({ index, begun }) => [index, begun]),
      [
        [1, false],
        [1, true],
      ],
    );
  });

  it("lets an earlier run write no more, and takes a repeated write once", () => {
    const state = journalKind.initial();
    const write = (run, after) => {
      const { facts } = journalKind.decide(state, { task: "t", run, after, entry: heard() }, at(0));
      for (const fact of facts) journalKind.evolve(state, { ...fact, time: at(0) });
      return facts.length;
    };
    assert.deepEqual([write(1, 0), write(1, 0), write(2, 1)], [1, 0, 1]);
    assert.throws(() => write(1, 2), { code: "LEASE_LOST" });
    assert.throws(() => write(3, 1), { code: "LEASE_LOST" });
  });

  it("keeps each call next to its result, whenever people speak, and keeps results within bounds", async () => {
    const turn = fc.record({ interrupted: fc.boolean(), length: fc.nat(48_000) });
    await fc.assert(
      fc.property(fc.array(turn, { maxLength: 30 }), (turns) => {
        const entries = turns.flatMap(({ interrupted, length }) => [
          step(["a b"]),
          ...(interrupted ? [heard("wait")] : []),
          answer("a", undefined, 0, "x".repeat(length)),
        ]);
        const messages = messagesOf("rules", [], [heard(), ...entries]);
        assert.match(messages.map(({ role }) => role[0]).join(""), /^su(atu?)*$/);
        assert.equal(
          messages.filter(({ content }) => content === "wait").length,
          turns.filter((one) => one.interrupted).length,
        );
        assert.ok(JSON.stringify(messages).length < 260_000);
      }),
    );
  });

  it("reads a retry hint from a header or from the message", () => {
    const hint = (headers, message = "") => hintMs(new Headers(headers), message);
    assert.equal(hint({ "retry-after": "54" }), 54_000);
    assert.equal(hint({ "retry-after": "1", "retry-after-ms": "250" }), 250);
    assert.equal(hint({ "retry-after": "Sat, 01 Jan 2000 00:00:00 GMT" }), 0);
    assert.equal(hint({}, "Quota exceeded. Please retry in 53.5s."), 53_500);
    assert.equal(hint({}, "Please try again in 20ms."), 20);
    assert.equal(hint({ "retry-after": "soon" }, "busy"), undefined);
  });

  it("takes instructions as people save them, and refuses a file that replaces nothing", async () => {
    const folder = await scratchFolder(defer);
    await writeFile(join(folder, "agent.md"), "\ufeffBe terse.\r\nAlways.\r\n");
    assert.deepEqual(await readInstructions(folder), {
      ...(await readInstructions(undefined)),
      agent: "Be terse.\nAlways.",
    });
    await writeFile(join(folder, "diagnosis.md"), "");
    await assert.rejects(readInstructions(folder), /diagnosis.md would replace nothing/);
  });
});
