import assert from "node:assert/strict";
import * as fc from "fast-check";
import { GatewayConfig } from "../../../schemas/chat.ts";
import { readStructured } from "../../../schemas/structured.ts";
import { after } from "../../../schemas/time.ts";
import { split } from "../../../services/gateway/adapter.ts";
import { decide } from "../../../services/gateway/decide.ts";
import { evolve } from "../../../services/gateway/evolve.ts";
import { inFlight, initialState } from "../../../services/gateway/state.ts";

class Desk {
  state = initialState();
  time = "2027-01-01T00:00:00.000Z";
  facts = [];
  inputs = 0;

  constructor(config = {}) {
    this.limits = { ...GatewayConfig.parse(config), executor: "bus:w" };
  }

  run(order) {
    const { facts, result } = decide(this.state, { limits: this.limits, order }, this.time);
    for (const fact of JSON.parse(JSON.stringify(facts))) evolve(this.state, fact, this.time);
    this.facts.push(...facts);
    return result.assignment;
  }

  feed(subject, input) {
    this.run({
      logId: "",
      inputs: [
        {
          position: { sequence: ++this.inputs, index: 0 },
          subject,
          input: { id: `i${this.inputs}`, ...input },
        },
      ],
    });
    return this;
  }

  say(text, { conversation = "c", actor = "user:a", subject = "chat.console" } = {}) {
    const data = { conversation, address: { platform: "console", channel: "c" }, text, grants: [] };
    return this.feed(subject, { type: "fleetlog.chat.message.v1", actor, data });
  }

  start(poll = String(Math.random()), repeated = false) {
    return this.run({ start: "bus:w", poll, repeated });
  }

  report({ id: task, run }, state, rest = {}, executor = "w") {
    return this.feed(`chat.executor.${executor}`, {
      type: "fleetlog.executor.reported.v1",
      data: { task, run, state, ...rest },
    });
  }

  wait(seconds, renewing?) {
    this.time = after(this.time, seconds * 1000);
    if (renewing) this.run({ renew: renewing.id, run: renewing.run });
    this.run({ supervise: { leasesAreFair: true } });
    return this;
  }

  of(type) {
    return this.facts.filter((fact) => fact.type.includes(type)).map(({ data }) => data);
  }

  get replies() {
    return this.of("reply").map(({ text }) => text);
  }

  get endings() {
    return this.of("ended").map(({ state, source }) => `${state} ${source}`);
  }
}

describe("conversations", () => {
  it("ends a task that nobody takes, lets no late executor have it, and takes the next message", () => {
    const desk = new Desk().say("hello").wait(600);
    assert.deepEqual([desk.endings, desk.start()], [["failed gateway-never-started"], undefined]);
    assert.equal(desk.say("again").start().messages[0].text, "again");
  });

  it("ends a task whose worker dies, or that overruns, and drops what it reports later", () => {
    const desk = new Desk().say("one");
    const dead = desk.start();
    desk.wait(15).report(dead, "completed").say("two");
    desk.wait(1800, desk.start());
    assert.deepEqual(desk.endings, ["failed supervisor", "failed supervisor"]);
  });

  it("gives a worker whose answer was lost the same task", () => {
    const desk = new Desk().say("one").say("two", { conversation: "d" });
    assert.deepEqual(desk.start("p"), desk.start("p", true));
  });

  it("lets no executor speak for another, or for a user", () => {
    const desk = new Desk().say("one");
    desk.report(desk.start(), "completed", {}, "other").say("stop", { subject: "chat.executor.w" });
    assert.deepEqual(desk.endings, []);
  });

  it("bounds tasks in flight, tells who waits, and does not count one that waits for a person", () => {
    const desk = new Desk({ maxInFlight: 1 }).say("one");
    const first = desk.start();
    assert.equal(desk.say("two", { conversation: "d" }).start(), undefined);
    assert.match(desk.replies[0], /busy with 1 before yours/);
    assert.equal(
      desk.report(first, "input-required", { text: "Which?" }).start().messages[0].text,
      "two",
    );
  });

  it("answers a status question from state, and shows only the last of rapid progress", () => {
    const desk = new Desk().say("work");
    const task = desk.start();
    for (const text of ["a", "b", "c"]) desk.report(task, "working", { text });
    desk.wait(5, task).say("Any update?").wait(10, task);
    assert.deepEqual(desk.replies, ["a", "It has been working for 5 s. c", "c"]);
  });

  it("lets only who asked steer, and starts a new task with what came too late", () => {
    const desk = new Desk().say("work");
    const task = desk.start();
    desk
      .say("as me", { actor: "user:b" })
      .say("also this")
      .report(task, "completed", { text: "done", heard: 1 });
    assert.match(desk.replies[0], /user:a has a task running/);
    assert.deepEqual(
      desk.start().messages.map(({ text }) => text),
      ["also this"],
    );
  });

  it("gives every task exactly one ending and one answer, whatever happens in whatever order", async () => {
    const step = fc.oneof(
      fc.tuple(
        fc.constant("say"),
        fc.constantFrom("work", "stop", "status"),
        fc.constantFrom("c", "d", "e"),
      ),
      fc.tuple(fc.constant("start")),
      fc.tuple(
        fc.constant("report"),
        fc.constantFrom("working", "input-required", "completed", "failed"),
        fc.nat(),
      ),
      fc.tuple(fc.constant("wait"), fc.constantFrom(1, 20, 700)),
    );
    await fc.assert(
      fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
        const desk = new Desk({ maxInFlight: 2 });
        const started = [];
        for (const [verb, what, which] of steps) {
          if (verb === "say") desk.say(what, { conversation: which });
          if (verb === "start") started.push(...[desk.start() ?? []].flat());
          if (verb === "report" && started.length > 0)
            desk.report(started[which % started.length], what, { text: "x", heard: 1 });
          if (verb === "wait") desk.wait(what);
        }
        desk.wait(90_000);
        const ids = (all) => all.map(({ task }) => task).sort();
        assert.deepEqual(ids(desk.of("ended")), ids(desk.of("submitted")));
        assert.deepEqual(
          ids(desk.of("reply").filter(({ kind }) => kind === "answer")),
          ids(desk.of("submitted")),
        );
        assert.deepEqual(
          [inFlight(desk.state), new Set(started.map(({ id }) => id)).size],
          [0, started.length],
        );
      }),
      { numRuns: 300 },
    );
  });
});

describe("replies", () => {
  it("are split within the limit, losing nothing and breaking no character", async () => {
    await fc.assert(
      fc.property(
        fc.string({ unit: fc.constantFrom("a", " ", "\n", "😀", "&amp;"), size: "large" }),
        fc.integer({ min: 8, max: 40 }),
        (text, limit) => {
          const pieces = split(text, limit);
          assert.equal(pieces.join(""), text);
          for (const piece of pieces)
            assert.ok(piece.length <= limit && piece.isWellFormed() && !/&[a-z]*$/.test(piece));
        },
      ),
    );
  });

  for (const [what, data] of Object.entries({
    "a headline of 151 characters": { headline: "😀".repeat(151) },
    "a button that would stop the task": { choices: [{ text: "Cancel" }] },
    "a button that sends something else": { choices: [{ text: "No", reply: "Yes" }] },
    "a link whose label names another host": {
      links: [{ text: "see github.com", url: "https://evil.example/" }],
    },
    "a link that is not http": { links: [{ text: "run", url: "javascript:1" }] },
    "two primaries": {
      choices: [
        { text: "a", primary: true },
        { text: "b", primary: true },
      ],
    },
    "a ragged table": { fold: { title: "t", table: { columns: ["a"], rows: [["1", "2"]] } } },
  })) {
    it(`lose a layout with ${what}, but not its mark`, () =>
      assert.deepEqual(readStructured({ ...data, mark: { settle: "done" } }), {
        layout: undefined,
        mark: { settle: "done" },
        invalid: true,
      }));
  }

  it("lose a bad mark alone", () => {
    const headline = "😀".repeat(150);
    assert.deepEqual(readStructured({ headline, mark: { ask: "nicely" } }), {
      layout: { headline },
      mark: undefined,
      invalid: true,
    });
  });
});

describe("the list of users", () => {
  it("gives no sender two identities", () => {
    const users = {
      one: { googlechat: "sre@example.com" },
      two: { googlechat: "SRE@example.com" },
    };
    const [{ path, message }] = GatewayConfig.safeParse({ users }).error.issues;
    assert.deepEqual([path, message], [["users", "two", "googlechat"], "is also given for one"]);
  });
});
