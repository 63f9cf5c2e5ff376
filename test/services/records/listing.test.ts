import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import * as fc from "fast-check";
import { Listing } from "../../../services/records/listing.ts";
import { times } from "../../support/eventually.ts";
import { append, Bench, claim, release, set } from "../../support/specification.ts";
import { openClass } from "../../support/stack.ts";

const fields = {
  colour: { type: "string", mode: "soft" },
  job: { type: "task", lease: "10s" },
  notes: { type: "append" },
};

/** `list` first tells the listing of what has happened since, as one commit. */
function listed() {
  const bench = new Bench(openClass("work", fields, { ttl: { after: "60s" } }));
  const classes = Object.assign(new EventEmitter(), { peek: () => bench });
  const listing = new Listing(classes);
  let told = 0;
  const list = (filters, rights = bench.rights("writer")) => {
    classes.emit("commit", "work", 0, bench.events.slice(told));
    told = bench.events.length;
    const { records } = listing.page("work", bench.state, rights, { filters, limit: 100 });
    return records.map(({ record }) => record.slice("work/".length));
  };
  return { bench, list };
}

describe("a filtered list", () => {
  it("follows every write, lapse and archiving", () => {
    const ids = ["a", "b", "c"];
    const id = fc.constantFrom(...ids);
    const write = fc.constantFrom(
      ...[set("colour", "red"), set("colour", "blue"), append("notes", 1)],
      ...[claim("job"), release("job", 1)],
    );
    const step = fc.oneof(
      { weight: 4, arbitrary: fc.record({ id, write }) },
      fc.record({ seconds: fc.constantFrom(11, 61) }),
    );
    const filters = [
      {},
      { colour: ["red"] },
      { colour: ["red", "blue"] },
      { job: ["claimed"] },
      { job: ["unclaimed"], colour: ["blue"] },
    ];
    return fc.assert(
      fc.property(fc.array(fc.array(step, { maxLength: 3 })), (commits) => {
        const { bench, list } = listed();
        const passes = (filter) => (id) => {
          const { colour, job } = bench.view("writer", id)?.fields ?? {};
          if (!job || bench.state.records.get(id).archived) return false;
          const has = { colour: colour.value, job: job.value ? "claimed" : "unclaimed" };
          return Object.entries(filter).every(([field, wanted]) => wanted.includes(has[field]));
        };
        for (const steps of commits) {
          for (const { id, write, seconds } of steps) {
            if (write) bench.write("writer", write, { id });
            else bench.wait(seconds).run("fleetlog", { expire: ids });
          }
          for (const filter of filters) assert.deepEqual(list(filter), ids.filter(passes(filter)));
        }
      }),
    );
  });

  it("looks at no record but those that it gives, from its second use", () => {
    const { bench, list } = listed();
    times(50, (n) => bench.write("writer", set("colour", n ? "blue" : "red"), { id: `r${n}` }));
    list({ colour: ["red"] });
    const { records } = bench.state;
    const seen = [];
    bench.state.records = { get: (id) => seen.push(id) && records.get(id) };
    assert.deepEqual([list({ colour: ["red"] }), seen], [["r0"], ["r0"]]);
  });

  it("is refused to who may not read the field, though another has used it", () => {
    const { bench, list } = listed();
    list({ colour: ["red"] });
    assert.throws(() => list({ colour: ["red"] }, bench.rights("stranger")), { code: "FORBIDDEN" });
  });
});
