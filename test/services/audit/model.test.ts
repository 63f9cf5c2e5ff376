import assert from "node:assert/strict";
import * as fc from "fast-check";
import { FleetlogError } from "../../../schemas/errors.ts";
import { findingId } from "../../../services/audit/identity.ts";
import { markerValues, readBlock } from "../../../services/audit/markers.ts";
import { AuditBench } from "../../support/audit/bench.ts";
import { cluster, explaining, filesOf, finding, fixIn } from "../../support/audit/documents.ts";

const problems = [
  finding("api"),
  finding("web", fixIn("shared.yaml")),
  finding("db", { severity: "minor", ...fixIn("shared.yaml") }),
  finding("cache", { cluster: "edge" }),
].map((problem) => ({ ...problem, id: findingId(problem) }));

const pathOf = (id) => problems.find((problem) => problem.id === id).remediation.path;
const namedBy = (pull) => readBlock(pull.body).ids;

class Outage extends FleetlogError {
  constructor() {
    super("SERVICE_UNAVAILABLE", "outage");
  }
}

/** The fleet, the people and what they may expect, checked against every write as it is made. */
class World {
  bench = new AuditBench();
  forge = this.bench.forge;
  broken = new Set(problems);
  /** Reported, and not since shown to be fixed by a run that saw everything. */
  unresolved = new Set();
  /** By id: how many resolutions have yet to be announced. */
  resolutions = new Map();
  /** The ids whose fix a person has refused, and nobody with write access has asked for since. */
  refused = new Set();
  commands = [];
  /** The reactor's queue: the issue that was commented on, if any. */
  pending = [];
  violations = [];
  runs = 0;
  #fault;

  constructor() {
    this.bench.beforeCommit = () => this.#mayFail();
    this.forge.intercept = (verb, when, request) => {
      this.#mayFail();
      if (when === "before") this.#judge(verb, request);
    };
  }

  /** A crash fails every call from then on, and a hiccup just one. Either may follow the effect. */
  #mayFail() {
    if (!this.#fault) return;
    const left = this.#fault.after--;
    if (left === 0 || (left < 0 && this.#fault.crash)) throw new Outage();
  }

  async #through(fault, work) {
    this.#fault = fault && { ...fault };
    await work().catch((error) => {
      if (!(error instanceof Outage || error.cause instanceof Outage)) throw error;
    });
    this.#fault = undefined;
  }

  #judge(verb, request) {
    const expect = (holds, what) => holds || this.violations.push(`${what}: ${verb}`);
    const thread = this.forge.threads[request.number - 1];
    if (verb === "issue-close") expect(this.unresolved.size === 0, "false resolution");
    if (verb === "proposal-close") {
      expect(!namedBy(thread).some((id) => this.unresolved.has(id)), "false resolution");
      expect(!thread.events.some(({ event }) => event === "reopened"), "overruled reopening");
    }
    if (verb === "proposal-create")
      expect(!namedBy(request).some((id) => this.refused.has(id)), "overruled refusal");
    if (verb === "commit" || verb === "branch-delete") {
      const commits = this.forge.branches.get(request.branch) ?? [];
      const merged = this.forge.pulls.flatMap((pull) => (pull.merged_at ? pull.commits : []));
      const theirs = commits.filter((commit) => !commit.author.bot && !merged.includes(commit));
      expect(theirs.length === 0, "overruled commit");
    }
  }

  async run({ unreachable, overlooked, fault }) {
    const visible = problems.filter((problem) => !unreachable || problem.cluster !== "edge");
    const found = visible.filter((problem) => this.broken.has(problem) && problem !== overlooked);
    const fixed = visible.filter((problem) => !this.broken.has(problem));
    const scope = unreachable
      ? { clusters: [cluster("prod")], skipped: [{ cluster: "edge", reason: "down" }] }
      : { clusters: [cluster("prod"), cluster("edge")] };
    const logged = this.bench.events.length;
    await this.#through(fault, async () => {
      await this.bench.start();
      const files = filesOf(found, ++this.runs);
      await this.bench.finish(found, { scope, ...explaining(...fixed) }, { files });
    });
    if (!this.bench.events.slice(logged).some(({ type }) => type.includes("finished"))) {
      this.bench.nowMs += 2 * 3_600_000;
      return;
    }
    for (const { id } of found) this.unresolved.add(id);
    for (const { id } of unreachable ? [] : fixed)
      if (this.unresolved.delete(id)) this.resolutions.set(id, (this.resolutions.get(id) ?? 0) + 1);
    this.pending.push(undefined);
  }

  publish({ fault = undefined } = {}) {
    return this.#through(fault, async () => {
      for (; this.pending.length > 0; this.pending.shift())
        await this.bench.publish(this.pending[0]);
    });
  }

  toggle({ problem }) {
    if (!this.broken.delete(problem)) this.broken.add(problem);
  }

  comment({ by, problem, all }) {
    const { ledger } = this.bench;
    if (!ledger) return;
    this.commands.push(this.forge.comment(by, ledger, `/remediate ${all ? "all" : problem.id}`));
    this.pending.push(ledger.number);
    if (by !== "alice" || all) return;
    for (const id of this.refused) if (pathOf(id) === pathOf(problem.id)) this.refused.delete(id);
  }

  closeLedger() {
    if (this.bench.ledger?.state === "open") this.forge.close("alice", this.bench.ledger);
  }

  act({ deed, index }) {
    const { pulls } = this.forge;
    const isOpen = ({ state }) => state === "open";
    const mayReopen = (pull) =>
      pull.state === "closed" &&
      this.forge.branches.get(pull.branch)?.at(-1).revision === pull.revision &&
      !pulls.some((other) => other.branch === pull.branch && isOpen(other));
    const able = pulls.filter(deed === "reopen" ? mayReopen : isOpen);
    const pull = able[index % able.length];
    if (!pull) return;
    if (deed === "amend") this.forge.push("alice", pull.branch, { path: "mine", content: "mine" });
    else this.forge[deed]("alice", pull);
    for (const id of deed === "amend" ? [] : namedBy(pull))
      this.refused[deed === "close" ? "add" : "delete"](id);
  }

  assertSound() {
    assert.deepEqual(this.violations, []);
    const open = this.forge.threads.filter(({ state }) => state === "open");
    assert.ok(open.filter(({ branch }) => !branch).length <= 1, "two ledgers");
    const proposed = open.filter(({ branch }) => branch).flatMap(namedBy);
    assert.equal(new Set(proposed).size, proposed.length, "two pull requests");
    for (const pull of this.forge.pulls)
      assert.ok(pull.comments.filter(({ body }) => body.includes("audit-persists")).length <= 1);
    const said = this.forge.issues.flatMap(({ comments }) => comments.map(({ body }) => body));
    for (const { id } of problems) {
      const announced = said.filter((body) => body.includes(`\`${id}\` | resolved`));
      assert.ok(announced.length <= (this.resolutions.get(id) ?? 0), `${id} was not resolved`);
      const standing = this.bench.state.findings.get(id)?.standing;
      assert.equal(["seen", "held", "unchecked"].includes(standing), this.unresolved.has(id));
    }
    const answered = said.flatMap((body) =>
      ["acked", "refused"].flatMap((how) => markerValues(body, `audit-${how}`)),
    );
    assert.equal(new Set(answered).size, answered.length, "two answers");
    return answered;
  }
}

const problem = fc.constantFrom(...problems);
const sometimes = (arbitrary, weight = 2) =>
  fc.oneof({ weight, arbitrary: fc.constant(undefined) }, arbitrary);
const fault = (max) => fc.record({ after: fc.nat(max), crash: fc.boolean() });
const step = (weight, name, fields = {}) => ({
  weight,
  arbitrary: fc.record({ name: fc.constant(name), ...fields }),
});

const anyStep = fc.oneof(
  step(5, "run", {
    unreachable: sometimes(fc.constant(true), 4),
    overlooked: sometimes(problem, 4),
    fault: sometimes(fault(8), 6),
  }),
  step(6, "publish", { fault: sometimes(fault(50), 1) }),
  step(5, "toggle", { problem }),
  step(4, "act", { deed: fc.constantFrom("merge", "close", "reopen", "amend"), index: fc.nat(5) }),
  step(2, "comment", {
    by: fc.constantFrom("alice", "alice", "mallory"),
    problem,
    all: fc.boolean(),
  }),
  step(1, "closeLedger"),
);

async function assertSoundAndSettling(steps) {
  const world = new World();
  for (const { name, ...given } of steps) {
    await world[name](given);
    world.assertSound();
  }
  await world.run({});
  await world.publish();
  assert.deepEqual(world.assertSound().sort(), world.commands.map(({ node_id }) => node_id).sort());
  assert.equal(world.bench.ledger?.state === "open", world.unresolved.size > 0);
  world.forge.writes = [];
  await world.run({});
  await world.publish();
  assert.deepEqual(world.forge.writes, []);
}

describe("audits never resolve falsely, repeat themselves or overrule a person", () => {
  it("over any runs, merges, closes, comments and crashes", async () => {
    const steps = fc.array(anyStep, { maxLength: 60, size: "max" });
    await fc.assert(fc.property(steps, assertSoundAndSettling), { numRuns: 80 });
  });

  it("with a crash before or after each call of a busy publication", async () => {
    const [api, web, , cache] = problems;
    for (let after = 0; after < 70; after++) {
      await assertSoundAndSettling([
        ...[{ name: "run" }, { name: "publish" }, { name: "act", deed: "close", index: 0 }],
        { name: "comment", by: "alice", problem: web },
        { name: "act", deed: "close", index: 1 },
        { name: "comment", by: "alice", problem: cache },
        ...[{ name: "toggle", problem: api }, { name: "run" }],
        { name: "publish", fault: { after, crash: true } },
      ]);
    }
  });
});
