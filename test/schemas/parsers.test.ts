import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parsers, runOf } from "../../tools/bench/parsers.ts";

describe("every parser", () => {
  for (const [name, { pieces, read }] of Object.entries(parsers)) {
    const survives = (text) => assert.doesNotReject(async () => read(text));

    it(`of ${name} takes any text, and a long run of any of its pieces`, async () => {
      const odd = fc.constantFrom("\0", "\ud800", "\ufeff", "\u2028", "__proto__", "constructor");
      const unit = fc.oneof(
        { arbitrary: fc.constantFrom(...pieces), weight: 8 },
        { arbitrary: fc.oneof(odd, fc.string({ unit: "binary", maxLength: 1 })), weight: 1 },
      );
      await fc.assert(fc.property(fc.string({ unit, maxLength: 30, size: "max" }), survives));
      // Deep enough to overflow a stack. How time grows is for `npm run bench -- limits`.
      for (const piece of pieces) await survives(runOf("", piece, 12_000));
    });
  }
});
