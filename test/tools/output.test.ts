import assert from "node:assert/strict";
import { Command } from "commander";
import * as fc from "fast-check";
import { Grant } from "../../schemas/keys.ts";
import { EntryKind } from "../../schemas/timeline.ts";
import { keyCommands } from "../../tools/cli/keys.ts";
import { clipped, table } from "../../tools/cli/output.ts";
import { timelineCommands } from "../../tools/cli/timeline.ts";

describe("what the commands print", () => {
  it("never cuts a character in half", async () => {
    const text = fc.string({ unit: fc.constantFrom("a", "🔥") });
    await fc.assert(
      fc.property(text, fc.integer({ min: 1, max: 9 }), (one, length) =>
        clipped(one, length).isWellFormed(),
      ),
    );
  });

  it("lines up columns by their width on a terminal", () => {
    assert.equal(
      table(
        ["A", "B"],
        [
          ["漢🔥", 1],
          ["e\u0301", 2],
        ],
      ),
      "A     B\n漢🔥  1\ne\u0301     2",
    );
  });

  // The help spells them out, so that a command need not load the schemas to start.
  it("names every grant and every kind of entry in its help", () => {
    const program = new Command();
    keyCommands(program);
    timelineCommands(program);
    const [keys, timeline] = program.commands;
    const choices = ({ options }, flag) =>
      options
        .find(({ long }) => long === flag)
        .description.split(";")[0]
        .split(/, | or /);
    assert.deepEqual(choices(keys.commands[0], "--grant"), Grant.options);
    assert.deepEqual(choices(timeline, "--kind"), EntryKind.options);
  });
});
