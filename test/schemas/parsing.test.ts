import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SharedContext } from "../../schemas/classes.ts";
import { configFromEnvironment } from "../../schemas/config.ts";
import { formatPosition, PositionText } from "../../schemas/envelope.ts";
import { parseOrThrow } from "../../schemas/errors.ts";
import { PremiseText, parsePremise } from "../../schemas/names.ts";
import { Duration, durationMs } from "../../schemas/time.ts";
import { Write } from "../../schemas/writes.ts";
import { incidents } from "../support/stack.ts";

describe("parsing", () => {
  it("reads back every premise that it accepts", async () => {
    await fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(..."aa1100@@/.- "), maxLength: 7 }), (text) => {
        if (!PremiseText.safeParse(text).success) return;
        const { id, field, version } = parsePremise(text);
        assert.equal(`${id ? `${id}/` : ""}${field}@${version}`, text);
      }),
      { numRuns: 5000 },
    );
  });

  it("reads back every position", async () => {
    await fc.assert(
      fc.property(fc.nat(), fc.nat(999_999), (sequence, index) => {
        assert.deepEqual(PositionText.parse(formatPosition({ sequence, index })), {
          sequence,
          index,
        });
      }),
    );
  });

  it("never throws on a write or a class, whatever the JSON", async () => {
    const damaged = fc.tuple(
      fc.constantFrom("fields", "roles", "ttl", "checkpoint"),
      fc.jsonValue(),
    );
    await fc.assert(
      fc.property(fc.jsonValue(), damaged, (value, [key, part]) => {
        assert.equal(Write.safeParse(value).success, false);
        const { success, error } = SharedContext.safeParse({
          ...incidents,
          spec: { ...incidents.spec, [key]: part },
        });
        assert.ok(success || error.issues.length > 0);
      }),
      { numRuns: 500 },
    );
  });

  it("takes durations with a unit, and guesses none", () => {
    assert.deepEqual(
      ["300s", "1h30m", "168h0m0s", "1.5d", "250ms"].map((text) =>
        durationMs(Duration.parse(text)),
      ),
      [300e3, 5400e3, 604_800e3, 129_600e3, 250],
    );
    for (const text of [300, "300", "0s", "-5s", "1y", "5 minutes", "99999d"])
      assert.equal(Duration.safeParse(text).success, false);
  });

  for (const [edit, message] of [
    [
      (spec) => Object.assign(spec.fields.status, { evidance: "required" }),
      /spec.fields.status: .*evidance/,
    ],
    [(spec) => Object.assign(spec.fields.status, { type: "text" }), /spec.fields.status.type/],
    [(spec) => spec.fields.status.enum.push(3), /enum: 3 must be of type string/],
    [
      (spec) => Object.assign(spec.fields, { ack: { type: "append" } }),
      /ack: this name is reserved/,
    ],
    [(spec) => Object.assign(spec.fields, { "a b": { type: "append" } }), /starting with a letter/],
    [(spec) => spec.roles.detector.claim.push("status"), /status is not a task/],
    [(spec) => spec.roles.detector.write.push("remediation"), /list it under claim/],
    [(spec) => spec.roles.detector.identities.push("!user:x"), /expected an identity/],
    [(spec) => spec.checkpoint.required.push("boss"), /there is no role boss/],
    [(spec) => delete spec.fields.status.enum, /say what closes a record/],
  ]) {
    it(`refuses a class with ${message}`, () => {
      const context = SharedContext.parse(incidents);
      edit(context.spec);
      assert.throws(() => parseOrThrow(SharedContext, context), { message });
    });
  }

  it("names the setting that is wrong", () => {
    const config = (extra) => configFromEnvironment({ NATS_URL: "nats://127.0.0.1:1", ...extra });
    assert.deepEqual(
      config({ FLEETLOG_QUOTA_CHAT: "1.5GiB", FLEETLOG_RETENTION_CHAT: "2d" }).log.streams.CHAT,
      { quotaBytes: 1.5 * 2 ** 30, retentionMs: 172_800_000 },
    );
    for (const [name, value] of [
      ["NATS_URL", ""],
      ["FLEETLOG_RETENTION_RECORDS", "30d"],
      ["FLEETLOG_QUOTA_AUDIT", "lots"],
      ["FLEETLOG_ADMIN_KEY", "short"],
    ]) {
      assert.throws(() => config({ [name]: value }), { message: new RegExp(`^${name}: `) });
    }
  });
});
