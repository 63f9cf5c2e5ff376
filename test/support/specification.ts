import assert from "node:assert/strict";
import { SharedContext } from "../../schemas/classes.ts";
import { after } from "../../schemas/time.ts";
import { Write } from "../../schemas/writes.ts";
import { classKind } from "../../services/records/kind.ts";
import { rightsOf } from "../../services/records/rights.ts";
import { definitionOf, evictionsOf } from "../../services/records/state.ts";
import { recordView, refusalView } from "../../services/records/views.ts";

const json = (value) => JSON.parse(JSON.stringify(value));

/** A class run without any I/O: `decide`, then `evolve` on the events as JSON gives them back. */
export class Bench {
  state = classKind.initial();
  time = "2027-01-01T00:00:00.000Z";
  events = [];

  constructor(sharedContext) {
    this.define(sharedContext);
  }

  define(sharedContext) {
    return this.run("apikey:admin", { define: SharedContext.parse(sharedContext) });
  }

  run(actor, command) {
    const { facts, result } = classKind.decide(this.state, command, this.time);
    for (const fact of facts) {
      const event = json({ id: String(this.events.length), time: this.time, actor, ...fact });
      classKind.evolve(this.state, event, this.events.push(event));
    }
    return result;
  }

  wait(seconds) {
    this.time = after(this.time, seconds * 1000);
    return this;
  }

  rights(name) {
    return rightsOf(definitionOf(this.state).spec, { identity: `apikey:${name}`, grants: [] });
  }

  /** The versions written, or the refusal as the caller is told it. */
  write(name, writes, { id = "inc-1", key = undefined } = {}) {
    const parsed = [writes].flat().map((write) => Write.parse(write));
    const caller = { identity: `apikey:${name}`, grants: [] };
    const idempotency = key && { key, hash: JSON.stringify(parsed) };
    const archive = { ids: [], evictions: evictionsOf(this.state) };
    const outcome = this.run(caller.identity, { id, writes: parsed, caller, idempotency, archive });
    if (outcome.written)
      return outcome.written.map(({ field, version }) => `${field}@${version}`).join(" ");
    return json(
      refusalView(`${definitionOf(this.state).name}/${id}`, outcome.refusal, this.rights(name)),
    );
  }

  /** Writes that must be accepted. */
  given(...steps) {
    for (const step of steps) {
      const outcome = this.write(...step);
      assert.equal(typeof outcome, "string", JSON.stringify(outcome));
    }
    return this;
  }

  view(name, id = "inc-1") {
    const record = this.state.records.get(id);
    return record && json(recordView(id, record, this.rights(name)));
  }
}

export const set = (field, value, rest = {}) => ({ op: "set", field, value, ...rest });
export const append = (field, entry, rest = {}) => ({ op: "append", field, entry, ...rest });
export const claim = (field, rest = {}) => ({ op: "claim", field, ...rest });
export const renew = (field, token, rest = {}) => ({
  op: "renew",
  field,
  expected_version: token,
  ...rest,
});
export const release = (field, token) => ({ op: "release", field, expected_version: token });
export const checkpoint = (sections) => ({ op: "checkpoint", sections });
export const ack = (based_on, field?) => ({ op: "ack", based_on, field });
export const plan = (value, replacing = 0) =>
  set("planned_action", value, {
    expected_version: replacing,
    evidence: `hypotheses@${replacing + 1}`,
  });
