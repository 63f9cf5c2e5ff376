import assert from "node:assert/strict";
import * as fc from "fast-check";
import { subjectToken } from "../../streams/definitions.ts";
import { appended, draftOf } from "../../streams/state.ts";

describe("aggregate state", () => {
  it("has drafts that behave as a copy would", async () => {
    const change = fc.tuple(
      fc.constantFrom("a", "b", "c", "d"),
      fc.option(fc.nat(), { nil: undefined }),
    );
    const apply = (table, changes) => {
      for (const [key, value] of changes)
        value === undefined ? table.delete(key) : table.set(key, value);
      return table;
    };
    await fc.assert(
      fc.property(fc.array(change), fc.array(change), (first, second) => {
        const table = apply(new Map(), first);
        const draft = apply(draftOf({ table }).table, second);
        assert.deepEqual(new Map(draft), apply(new Map(table), second));
        assert.deepEqual(table, apply(new Map(), first));
      }),
    );
  });

  it("has lists that never change, and whose appends copy little", () => {
    let list = [];
    const earlier = [];
    for (let item = 0; item < 50_000; item++) {
      if (item % 997 === 0) earlier.push([item, list]);
      list = appended(list, item);
    }
    for (const [length, then] of earlier) assert.deepEqual(then.flat(), [...Array(length).keys()]);
    assert.ok(list.length + list.at(-2).length < 3 * Math.sqrt(50_000));
  });
});

describe("subject tokens", () => {
  it("make any name one token that no other name has", async () => {
    await fc.assert(
      fc.property(fc.string({ unit: "grapheme", minLength: 1 }), (name) => {
        assert.match(subjectToken(name), /^[\w%-]+$/);
        assert.equal(decodeURIComponent(subjectToken(name)), name);
      }),
    );
  });
});
