import assert from "node:assert/strict";
import * as fc from "fast-check";
import { redactJson, redactText } from "../../../services/runtime/redaction.ts";

const body = (length) => "aB3dE6".repeat(100).slice(0, length);
const mark = "[REDACTED_SECRET]";
const credentials = [
  `ghp_${body(36)}`,
  `ghs_12345_eyJ${body(30)}.eyJ${body(200)}-_.${body(300)}`,
  `github_pat_${body(22)}_${body(59)}`,
  `xoxb-1234567890-${body(24)}`,
  `xapp-1-${body(40)}`,
  `AIza${body(35)}`,
  `ya29.${body(120)}`,
  `sk-proj-${body(48)}`,
  `hf_${body(34)}`,
  `flk_${body(43)}`,
  ...["gho_", "ghu_", "ghs_", "ghr_", "glpat-", "npm_", "nvapi-"].map((start) => start + body(36)),
  `eyJ${body(20)}.eyJ${body(60)}.${body(43)}`,
];

describe("redaction", () => {
  it("removes each credential shape whole, wherever it stands", async () => {
    const gap = fc.constantFrom(" ", "\n", '"', "(", ",", "`");
    await fc.assert(
      fc.property(
        fc.constantFrom(...credentials),
        fc.lorem(),
        gap,
        gap,
        (credential, words, left, right) => {
          assert.equal(
            redactText(words + left + credential + right + words),
            words + left + mark + right + words,
          );
        },
      ),
    );
  });

  const pem = (edge) => `-----${edge} RSA PRIVATE KEY-----`;
  for (const [text, redacted] of [
    [`a\n${pem("BEGIN")}\n${body(64)}\n${pem("END")}\nb`, "a\n[REDACTED_PRIVATE_KEY]\nb"],
    [`cut short ${pem("BEGIN")}\n${body(64)}`, "cut short [REDACTED_PRIVATE_KEY]"],
    ["postgres://app:hunter2@db:5432/app", `postgres://app:${mark}@db:5432/app`],
    ['-H "Authorization: Basic YWxhZGRpbg=="', `-H "Authorization: Basic ${mark}"`],
    [`Bearer ${body(32)}`, `Bearer ${mark}`],
    [`DB_PASSWORD=${body(12)} x`, `DB_PASSWORD=${mark} x`],
  ]) {
    it(`gives ${JSON.stringify(redacted)}`, () => assert.equal(redactText(text), redacted));
  }

  it("knows each name of a secret, in either case", () => {
    const names = ["password", "passwd", "secret", "token", "apikey", "access_key", "private_key"];
    const starts = [...names.map((name) => `${name}=`), "bearer ", "authorization: basic "];
    for (const start of starts.flatMap((start) => [start, start.toUpperCase()]))
      assert.equal(redactText(start + body(20)), start + mark);
  });

  it("leaves ordinary text alone", () => {
    for (const text of [
      "the token: expired yesterday; basic authentication failed",
      "task-runner-5d8f7c9b6d-abcde in disk-pressure-on-all-the-nodes",
      "6113728f27ae82c7b1a177c8d03f9e96e0adf246",
      "git@github.com:acme/repo.git https://example.com:8443/a@b",
      "max_tokens: 100000000",
    ]) {
      assert.equal(redactText(text), text);
    }
  });

  it("goes by the key in JSON", () => {
    const value = { password: "x", tokenizer: "x", secret: "********", list: [{ apiKey: "x" }] };
    assert.deepEqual(redactJson(value), {
      password: mark,
      tokenizer: "x",
      secret: "********",
      list: [{ apiKey: mark }],
    });
  });

  // Each of these would take hours with a pattern that is quadratic.
  it("gets through megabytes of near misses", () => {
    for (const unit of [
      "eyJaaaaaaaaa-",
      "eyJaaaaaaaaa.",
      "sk-",
      "ghp_",
      "://a:",
      "token=",
      "bearer ",
      "-----BEGIN ",
      "token=a",
    ]) {
      const text = `@ ${unit.repeat(1_000_000 / unit.length)}`;
      assert.ok(redactText(text).startsWith("@ "));
    }
    assert.equal(redactText(`ya29.${"a".repeat(20_000_000)}`), mark);
    assert.equal(redactText(`${pem("BEGIN")}${"a".repeat(20_000_000)}`), "[REDACTED_PRIVATE_KEY]");
  });
});
