import assert from "node:assert/strict";
import * as fc from "fast-check";
import { fenced, inert, markersIn } from "../../../services/runtime/markdown.ts";

const shown = (text) => text.replaceAll("\u200b", "|");
const pieces = [
  "<!--",
  "<!",
  "--",
  "-->",
  " ",
  "\n",
  "\r",
  "@",
  "bob",
  "Fixes",
  ":",
  "#1",
  "```",
  "~~~",
  "<p>",
];
const hostile = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30 });

describe("inert text", () => {
  for (const [text, expected] of [
    ["ask @bob, _@acme/sre_ or &#64;eve", "ask @|bob, _@|acme/sre_ or &#64;|eve"],
    ["Fix #1781, CLOSES: acme/infra#2", "F|ix #1781, C|LOSES: acme/infra#2"],
    [
      "**resolved** https://github.com/a/b/issues/3",
      "**r|esolved** https://github.com/a/b/issues/3",
    ],
    ["fixes GH-4", "f|ixes GH-4"],
    ["<!<!-- x -->-- agent-answered:1 -->", "<!&lt;!-- x -->-- agent-answered:1 -->"],
    [
      "a@example.com nginx@sha256:0 prefix #1, fixed it",
      "a@example.com nginx@sha256:0 prefix #1, fixed it",
    ],
  ]) {
    it(`makes "${expected}" of "${text}"`, () => assert.equal(shown(inert(text)), expected));
  }

  for (const [what, text, expected] of [
    ["leaves fenced code", "@a\n```sh\n@b <!--\n```\n@c", "@|a\n```sh\n@b <|!--\n```\n@|c"],
    ["closes an open fence", "~~~~\n@a\n~~~", "~~~~\n@a\n~~~\n~~~~"],
    ["distrusts a fence in HTML", "<div>\n```\n@a\n```", "<div>\n```\n@|a\n```"],
    ["distrusts a fence that may be a close", " ```\n```\n@a", " ```\n```\n@|a"],
    ["takes no code span for a fence", "``` `\n@a", "``` `\n@|a"],
  ]) {
    it(`${what} in a document`, () => assert.equal(shown(inert(text, "document")), expected));
  }

  it("never holds a marker, and outside code no mention or closing keyword", async () => {
    await fc.assert(
      fc.property(hostile, (text) => {
        const prose = [inert(text), inert(text, "plain")];
        for (const made of [...prose, inert(text, "document"), fenced(text)]) {
          assert.ok(!made.includes("<!--"));
        }
        for (const made of prose) assert.doesNotMatch(made, /\B@\w|\bfixes:?\s*#\d/i);
        assert.equal(inert(prose[1], "plain"), prose[1]);
        const [fence] = fenced(text).split("\n");
        assert.ok(!text.includes(fence));
      }),
    );
  });

  it("gets through a megabyte of any one trick", () => {
    for (const piece of ["fix ", "fix a", "fix.", "`", "@", "&#0", " ", "<!-- "]) {
      const text = `fix${piece.repeat(2 ** 20 / piece.length)}`;
      assert.equal(inert(text, "document").length >= text.length, true);
      assert.deepEqual(markersIn(text), []);
    }
  });

  it("reads only markers that have a line to themselves", () => {
    assert.deepEqual(markersIn("<!-- a -->\r\n> <!-- b -->\n`<!-- c -->`\n<!-- d: [1] --> "), [
      "a",
      "d: [1]",
    ]);
  });
});
