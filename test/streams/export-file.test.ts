import assert from "node:assert/strict";
import { Readable } from "node:stream";
import * as fc from "fast-check";
import { streamNames } from "../../schemas/envelope.ts";
import { carriedIn, ExportReader, writeExport } from "../../streams/export-file.ts";
import { covered } from "../../streams/masks.ts";
import { rangesOf, spellingsOf } from "../../streams/secrets.ts";
import { collect } from "../../tools/cli/output.ts";

describe("an export file", () => {
  const streams = Object.fromEntries(
    streamNames.map((name) => [name, { log_id: "x", first: 1, last: 0 }]),
  );
  const header = {
    format: "fleetlog-export",
    version: 1,
    created_at: "now",
    created_by: "me",
    streams,
  };
  const body = fc.oneof(
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc
      .jsonValue({ maxDepth: 2 })
      .map((value) => Buffer.from(JSON.stringify([{ a: 1, body: value }]))),
  );
  const commit = fc.constantFrom("id", ',"body":', "");
  const items = fc.array(
    fc.tuple(
      commit.map((commit) => ({ stream: "CHAT", sequence: 1, subject: "chat.x", commit })),
      body,
    ),
    { maxLength: 4 },
  );
  const write = async (carried) =>
    Buffer.concat(await collect(writeExport(header, Readable.from([carried]))));
  async function read(file, size = 64) {
    const chunks = Array.from({ length: Math.ceil(file.length / size) }, (_, n) =>
      file.subarray(n * size, (n + 1) * size),
    );
    return (await collect(new ExportReader(Readable.from(chunks)).lines())).flat().map(carriedIn);
  }

  it("gives back any bytes, also after an editor has changed its line ends", () =>
    fc.assert(
      fc.property(items, fc.integer({ min: 20, max: 999 }), async (carried, size) => {
        const file = await write(carried);
        assert.deepEqual(await read(file, size), carried);
        assert.deepEqual(
          await read(Buffer.from(`\ufeff${file}\n`.replaceAll("\n", "\r\n"))),
          carried,
        );
      }),
      { numRuns: 50 },
    ));

  it("is refused if it is cut anywhere, or any byte has changed", () =>
    fc.assert(
      fc.property(
        items,
        fc.nat(),
        fc.integer({ min: 1, max: 255 }),
        async (carried, place, bits) => {
          const file = await write(carried);
          const at = place % (file.length - 1);
          await assert.rejects(read(file.subarray(0, at)), { code: "INVALID_EXPORT" });
          file[at] ^= bits;
          await assert.rejects(read(file), { code: "INVALID_EXPORT" });
        },
      ),
    ));

  it("says what is wrong", async () => {
    const file = String(await write([]));
    for (const [text, message] of [
      ["", /empty/],
      ["apiVersion: v1\n", /not a file from fleetlog export/],
      [file.replace('"version":1', '"version":2'), /newer fleetlog/],
      [file + file, /more after its checksum/],
      [
        `${file.split("\n")[0]}\n{"error":"LOG_UNAVAILABLE"}\n`,
        /server broke off.*LOG_UNAVAILABLE/,
      ],
    ]) {
      await assert.rejects(read(Buffer.from(text)), { message });
    }
  });
});

describe("covering a secret in JSON", () => {
  const cover = (value, secret) => {
    const json = Buffer.from(JSON.stringify(value));
    return JSON.parse(covered(json, [{ ranges: rangesOf(json, spellingsOf(secret)) }]));
  };

  it("leaves JSON without it, however it was escaped", async () => {
    const text = (minLength) =>
      fc.string({ unit: fc.constantFrom(...'\\"\n\u0001nu01é😀'), minLength });
    await fc.assert(
      fc.property(text(0), text(8), text(0), (before, secret, after) => {
        const whole = before + secret + after;
        const [plain, nested] = cover([whole, JSON.stringify(whole)], secret);
        assert.ok(plain.includes("[MASKED]") && !plain.includes(secret));
        assert.ok(!nested.includes(JSON.stringify(secret).slice(1, -1)));
      }),
      { numRuns: 500 },
    );
  });

  it("leaves text alone that only looks like it once escaped", () => {
    assert.deepEqual(cover(["\nabcdefgh", "nabcdefgh"], "nabcdefgh"), ["\nabcdefgh", "[MASKED]*"]);
  });
});
