import assert from "node:assert/strict";
import * as fc from "fast-check";
import { explain } from "../../../tools/console/app/record/explain.ts";
import { HistoryReader } from "../../../tools/console/app/record/history.ts";
import { Story } from "../../../tools/console/app/record/story.ts";
import { cleanup } from "../../support/servers.ts";
import { openClass, startStack } from "../../support/stack.ts";

describe("the console's account of a record", () => {
  const defer = cleanup(after);
  let stack;
  let serial = 0;
  const set = (value, more = {}) => ({ op: "set", field: "plan", value, ...more });
  const note = (entry, ...based_on) => ({ op: "append", field: "notes", entry, based_on });
  const claim = { op: "claim", field: "work" };
  const release = { op: "release", field: "work", expected_version: 1 };

  /** As it is told from the timeline, and from the history alone. */
  async function stories(writes) {
    const record = `plays/r${++serial}`;
    for (const write of [note("start"), ...writes]) await stack.write("writer", record, write);
    const { entries } = (await stack.call("admin", "GET", `/v1/timeline/${record}`)).body;
    const history = await Array.fromAsync(stack.admin.history(record));
    return [new Story(record, entries), new Story(record, new HistoryReader(record).read(history))];
  }

  before(async () => {
    stack = await startStack(defer, { services: ["records", "projector", "forensics"] });
    await stack.addKeys("writer");
    const fields = {
      plan: { type: "any", mode: "soft" },
      notes: { type: "append" },
      work: { type: "task" },
    };
    await stack.admin.applyClass(openClass("plays", fields));
    await stack.write("writer", "plays/other", set("elsewhere"));
  });

  for (const [writes, reason] of [
    [
      [set("a"), set("b"), note("x", "plan@1")],
      "It relied on plan v1, but writer had already replaced that with v2, “b”.",
    ],
    [
      [set({ to: 2 }), note("x", "plan@0")],
      'It relied on plan being unwritten, but writer had already written v1, “{"to":2}”.',
    ],
    [
      [note("y"), note("x", "notes@1")],
      "It relied on notes v1, but writer had since added v2, “y”.",
    ],
    [
      [claim, release, note("x", "work@1")],
      "It relied on work v1, but writer had since released that task.",
    ],
    [[set("a"), note("x", "plan@7")], "It relied on plan v7, but the field had only reached v1."],
    [
      [set("a"), note("x", "other/plan@0")],
      "It relied on plan of plays/other being unwritten, but writer had already moved it to v1.",
    ],
    [[{ ...note("x"), expected_version: 0 }], "The field was not at the version that it expected."],
  ]) {
    it(`explains: ${reason}`, async () => {
      for (const story of await stories(writes)) {
        assert.deepEqual(explain(story, story.failures[0]), {
          tried: "writer tried to add “x” to notes.",
          reasons: [reason],
        });
      }
    });
  }

  it("shows at each moment what the server says that the record then held", async () => {
    const text = fc.string({ maxLength: 3 });
    const cited = fc.constantFrom("plan@0", "plan@1", "plan@2", "notes@1");
    const write = fc.oneof(
      text.map((value) => set(value)),
      fc.tuple(text, cited).map(([entry, premise]) => note(entry, premise)),
      fc.constantFrom(claim, release, { ...release, op: "renew" }),
    );
    const check = async (writes) => {
      const [whole, plain] = await stories([set("a"), set("b"), ...writes]);
      const arrows = (story) => story.entries.map((entry) => [...story.sourcesOf(entry)]);
      assert.deepEqual(arrows(plain), arrows(whole));
      for (const [place, { position }] of whole.entries.entries()) {
        const path = `/v1/records/${whole.record}/past?at=${position}`;
        const { fields } = (await stack.call("admin", "GET", path)).body;
        for (const story of [whole, plain]) {
          for (const { name, writes } of story.fieldsAt(place, 100)) {
            const { version, value, entries } = fields[name];
            assert.equal(writes.at(-1)?.write.version ?? 0, version);
            if (name === "work" || version === 0) continue;
            const values = writes.map(({ write }) => write.value);
            assert.deepEqual(values, entries?.map((entry) => entry.value) ?? [value]);
          }
        }
      }
    };
    await fc.assert(fc.property(fc.array(write, { maxLength: 12 }), check), { numRuns: 12 });
  });
});
