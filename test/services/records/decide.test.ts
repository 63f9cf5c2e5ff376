import assert from "node:assert/strict";
import { classKind } from "../../../services/records/kind.ts";
import { times } from "../../support/eventually.ts";
import {
  ack,
  append,
  Bench,
  checkpoint,
  claim,
  plan,
  release,
  renew,
  set,
} from "../../support/specification.ts";
import { incidents, openClass } from "../../support/stack.ts";

const given = (...steps) => new Bench(incidents).given(...steps);
const opened = ["detector", set("status", "open")];
const claimed = ["remediator", claim("remediation")];
const acted = (...based_on) => append("actions_taken", "restarted", { based_on });

describe("deciding record writes", () => {
  describe("premises", () => {
    it("rejects an action based on a replaced plan", () => {
      const bench = given(["diagnoser", plan("restart")], ["diagnoser", plan("fail over", 1)]);
      assert.deepEqual(bench.write("remediator", acted("planned_action@1")), {
        error: "STALE_PREMISE",
        record: "incidents/inc-1",
        field: "actions_taken",
        current_version: 0,
        current_author: null,
        moved: [
          {
            field: "planned_action",
            your_version: 1,
            current_version: 2,
            current_author: "apikey:diagnoser",
            current_evidence: "hypotheses@2",
          },
        ],
      });
      assert.equal(bench.write("remediator", acted("planned_action@2")), "actions_taken@1");
    });

    it("lists every moved premise, those from the future too, and no others", () => {
      const bench = given(opened, ["diagnoser", plan("restart")]);
      const { moved } = bench.write(
        "remediator",
        acted("status@0", "planned_action@1", "symptoms@3", "hypotheses@0"),
      );
      assert.deepEqual(
        moved.map((one) => [one.field, one.your_version, one.current_version]),
        [
          ["status", 0, 1],
          ["symptoms", 3, 0],
        ],
      );
    });

    it("checks premises about other records of the class", () => {
      const bench = given([...opened, { id: "inc-0" }]);
      assert.equal(
        bench.write("remediator", acted("inc-0/status@1", "inc-9/status@0")),
        "actions_taken@1",
      );
      bench.given([
        "detector",
        set("status", "mitigating", { expected_version: 1 }),
        { id: "inc-0" },
      ]);
      assert.deepEqual(bench.write("remediator", acted("inc-0/status@1")).moved, [
        {
          record: "incidents/inc-0",
          field: "status",
          your_version: 1,
          current_version: 2,
          current_author: "apikey:detector",
          current_evidence: null,
        },
      ]);
    });

    it("does not take a misspelt premise for one that holds", () => {
      assert.equal(given().write("remediator", acted("planed_action@0")).error, "UNKNOWN_FIELD");
      assert.equal(given().write("remediator", acted("constructor@0")).error, "UNKNOWN_FIELD");
    });
  });

  describe("fields", () => {
    it("takes a missing expected_version as 0, so that nobody overwrites blindly", () => {
      const { message, ...refusal } = given(opened).write(
        "remediator",
        set("status", "mitigating"),
      );
      assert.match(message, /expected_version/);
      assert.deepEqual(refusal, {
        error: "VERSION_CONFLICT",
        record: "incidents/inc-1",
        field: "status",
        your_version: 0,
        current_version: 1,
        current_author: "apikey:detector",
      });
    });

    it("lets the last write to a soft field win, and still numbers it", () => {
      const bench = given(["detector", set("affected_service", "a")]);
      assert.equal(bench.write("detector", set("affected_service", "b")), "affected_service@2");
      assert.equal(bench.view("operator").fields.affected_service.value, "b");
      assert.equal(
        bench.write("detector", set("affected_service", "c", { expected_version: 1 })).error,
        "VERSION_CONFLICT",
      );
    });

    for (const [what, name, write, error] of [
      ["a value outside the enum", "detector", set("status", "closed"), "INVALID_VALUE"],
      ["a value of another type", "detector", set("affected_service", 7), "INVALID_VALUE"],
      ["null for a string", "detector", set("affected_service", null), "INVALID_VALUE"],
      ["no evidence", "diagnoser", set("planned_action", "x"), "EVIDENCE_REQUIRED"],
      [
        "blank evidence",
        "diagnoser",
        set("planned_action", "x", { evidence: " " }),
        "EVIDENCE_REQUIRED",
      ],
      ["setting an append field", "detector", set("symptoms", "x"), "INVALID_OPERATION"],
      ["setting a task", "remediator", set("remediation", "x"), "INVALID_OPERATION"],
      ["claiming a value", "remediator", claim("status"), "INVALID_OPERATION"],
      ["an unknown field", "detector", set("toString", "x"), "UNKNOWN_FIELD"],
      ["another role's field", "communicator", set("status", "resolved"), "FORBIDDEN"],
      ["another role's task", "diagnoser", claim("remediation"), "FORBIDDEN"],
      ["a checkpoint by a reader", "operator", checkpoint({ goal: "x" }), "FORBIDDEN"],
      ["an ack by a reader", "operator", ack(["status@0"]), "FORBIDDEN"],
      ["a caller with no role", "stranger", append("symptoms", "x"), "FORBIDDEN"],
    ]) {
      it(`refuses ${what}, keeps it as history, and starts no record`, () => {
        const bench = given();
        assert.equal(bench.write(name, write).error, error);
        assert.equal(bench.events.at(-1).outcome, error);
        assert.equal(bench.view("operator"), undefined);
      });
    }

    it("checks each value type", () => {
      const samples = {
        string: "1",
        number: 1.5,
        integer: 2,
        boolean: false,
        object: {},
        array: [],
      };
      const fields = Object.fromEntries(
        Object.keys(samples).map((type) => [type, { type, mode: "soft" }]),
      );
      const bench = new Bench(openClass("types", fields));
      for (const field of Object.keys(samples)) {
        const fitting = Object.keys(samples).filter(
          (type) => !bench.write("writer", set(field, samples[type])).error,
        );
        assert.deepEqual(fitting, field === "number" ? ["number", "integer"] : [field]);
      }
    });

    it("starts a record with its first accepted write of any kind", () => {
      for (const step of [
        opened,
        claimed,
        ["detector", append("symptoms", "x")],
        ["remediator", checkpoint({ goal: "x" })],
        ["diagnoser", ack(["symptoms@0"])],
      ]) {
        assert.equal(given(step).view("operator").record, "inc-1");
      }
    });

    it("gives an identity the rights of all its roles", () => {
      const both = structuredClone(incidents);
      for (const role of ["detector", "remediator"])
        both.spec.roles[role].identities.push("apikey:on*");
      const writes = [
        append("symptoms", "x"),
        checkpoint({ goal: "x" }),
        set("status", "resolved"),
      ];
      assert.equal(new Bench(both).write("oncall", writes), "symptoms@1 checkpoint@1 status@1");
      assert.equal(new Bench(both).write("ONcall", writes).error, "FORBIDDEN");
    });

    it("refuses an entry once a field holds 32 MiB", () => {
      const bench = given();
      const entry = append("symptoms", "x".repeat(200_000));
      const outcomes = times(170, () => bench.write("detector", entry));
      assert.equal(outcomes[166], "symptoms@167");
      assert.equal(outcomes[167].error, "RECORD_FULL");
    });
  });

  describe("claims", () => {
    it("gives a task to one copy, even of the same identity", () => {
      const refusal = given(claimed)
        .wait(299)
        .write(...claimed);
      assert.deepEqual(
        [refusal.error, refusal.expires_at],
        ["ALREADY_CLAIMED", "2027-01-01T00:05:00.000Z"],
      );
    });

    it("keeps the token on renewal, and runs the lease from then", () => {
      const bench = given(claimed).wait(200);
      assert.equal(bench.write("remediator", renew("remediation", 1)), "remediation@1");
      assert.equal(bench.wait(299).write("remediator", acted("remediation@1")), "actions_taken@1");
    });

    it("makes a write on a lapsed claim stale, and records the lapse", () => {
      const bench = given(claimed).wait(300);
      assert.deepEqual(bench.write("remediator", acted("remediation@1")).moved, [
        {
          field: "remediation",
          your_version: 1,
          current_version: 2,
          current_author: "fleetlog:records",
          current_evidence: null,
        },
      ]);
      assert.deepEqual(bench.events.at(-2).data, { field: "remediation", op: "lapse", version: 2 });
    });

    it("fences the first holder off once another has the task", () => {
      const bench = given(claimed).wait(301);
      assert.equal(bench.write(...claimed), "remediation@3");
      assert.equal(bench.write("remediator", renew("remediation", 1)).error, "LEASE_LOST");
      assert.equal(bench.write("remediator", release("remediation", 1)).error, "LEASE_LOST");
      assert.equal(bench.write("remediator", acted("remediation@1")).error, "STALE_PREMISE");
      assert.equal(bench.write("remediator", acted("remediation@3")), "actions_taken@1");
    });

    it("frees the task on release, after which the token is stale", () => {
      const bench = given(claimed, ["remediator", release("remediation", 1)]);
      assert.equal(bench.write("remediator", acted("remediation@1")).error, "STALE_PREMISE");
      assert.equal(bench.write("remediator", release("remediation", 2)).error, "LEASE_LOST");
      assert.equal(bench.write(...claimed), "remediation@3");
    });

    it("does not let another identity use the token", () => {
      const two = structuredClone(incidents);
      two.spec.roles.remediator.identities.push("apikey:other");
      assert.equal(
        new Bench(two).given(claimed).write("other", release("remediation", 1)).error,
        "LEASE_LOST",
      );
    });

    it("allows a lease shorter than the class's, and none longer", () => {
      const expiry = (lease_seconds) =>
        given(["remediator", claim("remediation", { lease_seconds })]).view("operator").fields
          .remediation.value.expires_at;
      assert.deepEqual(
        [expiry(10), expiry(1e300)],
        ["2027-01-01T00:00:10.000Z", "2027-01-01T00:05:00.000Z"],
      );
    });
  });

  describe("checkpoints", () => {
    const resolve = ["detector", set("status", "resolved", { expected_version: 1 })];

    it("lets a record close only once each required role has one", () => {
      const bench = given(opened, ["diagnoser", checkpoint({ goal: "find the cause" })]);
      const { error, missing } = bench.write(...resolve);
      assert.deepEqual(
        { error, missing },
        { error: "INVALID_CHECKPOINT", missing: ["remediator"] },
      );
      assert.equal(
        bench.given(["remediator", checkpoint({ progress: "done" })]).write(...resolve),
        "status@2",
      );
    });

    it("refuses an empty one, and an unknown section", () => {
      for (const sections of [{}, { goal: "x", mood: "y" }]) {
        assert.equal(given().write("remediator", checkpoint(sections)).error, "INVALID_CHECKPOINT");
      }
    });

    it("uses the closing condition that a class names", () => {
      const fields = {
        status: { type: "string", enum: ["a", "b"] },
        done: { type: "boolean", mode: "soft" },
      };
      const rule = {
        required: ["writer"],
        sections: ["notes"],
        closesWhen: { field: "done", in: [true] },
      };
      const bench = new Bench(openClass("jobs", fields, { checkpoint: rule }));
      assert.equal(
        bench.write("writer", [set("status", "b"), set("done", false)]),
        "status@1 done@1",
      );
      assert.equal(bench.write("writer", set("done", true)).error, "INVALID_CHECKPOINT");
    });
  });

  describe("several writes in one request", () => {
    it("applies none when one is refused, and keeps them all as history", () => {
      const bench = given(opened);
      const before = bench.view("operator");
      assert.equal(
        bench.write("detector", [append("symptoms", "x"), set("status", "mitigating")]).error,
        "VERSION_CONFLICT",
      );
      assert.deepEqual(bench.view("operator"), before);
      assert.deepEqual(
        bench.events.slice(-2).map(({ outcome, data }) => [outcome, data.value]),
        [
          ["ABORTED", "x"],
          ["VERSION_CONFLICT", "mitigating"],
        ],
      );
    });

    it("lets a write cite the version before or after an earlier one", () => {
      const cite = (premise) => append("symptoms", "x", { based_on: [premise] });
      assert.equal(
        given().write("detector", [cite("symptoms@0"), cite("symptoms@0"), cite("symptoms@2")]),
        "symptoms@1 symptoms@2 symptoms@3",
      );
    });
  });

  describe("acknowledgements", () => {
    it("refuses the writes that come with premises already handled", () => {
      const bench = given(["diagnoser", plan("restart")]);
      const work = [acted("planned_action@1"), ack(["planned_action@1"], "remediation")];
      assert.equal(bench.write("remediator", work), "actions_taken@1 ack@1");
      assert.equal(bench.write("remediator", work).error, "ALREADY_HANDLED");
      const { acks, fields } = bench.view("remediator");
      assert.deepEqual(
        [acks, fields.remediation.version],
        [{ remediation: ["planned_action@1"] }, 0],
      );
    });

    it("keeps each identity's own apart", () => {
      const bench = given(opened, ["diagnoser", ack(["status@1"])]);
      assert.equal(bench.view("communicator").acks, undefined);
      assert.equal(bench.write("communicator", ack(["status@1"])), "ack@2");
    });
  });

  describe("idempotency keys", () => {
    const symptom = (text, key = "k") => ["detector", append("symptoms", text), { key }];

    it("answers a repeat as it answered the first, for a day", () => {
      const bench = given(symptom("x"));
      assert.equal(bench.wait(86_399).write(...symptom("x")), "symptoms@1");
      assert.equal(bench.wait(1).write(...symptom("x")), "symptoms@2");
    });

    it("repeats a refusal too, without recording it twice", () => {
      const bench = given();
      const early = ["remediator", acted("planned_action@1"), { key: "k" }];
      const first = bench.write(...early);
      bench.given(["diagnoser", plan("restart")]);
      assert.deepEqual(bench.write(...early), first);
      assert.equal(bench.events.length, 3);
    });

    it("refuses the key with another request, but not from another caller", () => {
      const bench = given(symptom("x"));
      assert.equal(bench.write(...symptom("y")).error, "IDEMPOTENCY_KEY_REUSED");
      assert.equal(
        bench.write("diagnoser", append("hypotheses", "y"), { key: "k" }),
        "hypotheses@1",
      );
    });

    it("remembers a key until its caller has used 100,000 newer ones", () => {
      const bench = given(symptom("x", "first"), symptom("y", "second"));
      // In place of making the writes.
      bench.state.keysUsed.set("apikey:detector", 1 + 100_000);
      assert.equal(bench.write(...symptom("y", "second")), "symptoms@2");
      classKind.compact(bench.state, bench.time);
      assert.deepEqual([...bench.state.remembered.keys()], ["second\napikey:detector"]);
      assert.equal(bench.write(...symptom("x", "first")), "symptoms@3");
    });

    it("drops only expired keys from memory", () => {
      const bench = given(symptom("x", "old")).wait(80_000).given(symptom("y", "new")).wait(10_000);
      classKind.compact(bench.state, bench.time);
      assert.deepEqual([...bench.state.remembered.keys()], ["new\napikey:detector"]);
    });
  });

  it("bounds the refusals that one caller adds to history, and answers the rest alike", () => {
    const bench = given();
    const refusals = () => bench.events.filter(({ type }) => type.includes("refused")).length;
    const answers = times(700, () => bench.write("operator", set("status", "open")).error);
    assert.deepEqual([new Set(answers), refusals()], [new Set(["FORBIDDEN"]), 500]);
    bench.write("communicator", set("status", "open"));
    assert.equal(refusals(), 501);
    bench.wait(3);
    times(10, () => bench.write("operator", set("status", "open")));
    assert.equal(refusals(), 504);
  });

  it("archives a record a TTL after its last accepted write", () => {
    const hours = 3600;
    const bench = given(opened)
      .wait(100 * hours)
      .given(["detector", append("symptoms", "x")]);
    bench.wait(167 * hours).write("operator", set("status", "open"));
    assert.equal(bench.state.records.get("inc-1").archived, undefined);
    assert.equal(
      bench.wait(hours).write("detector", append("symptoms", "y")).error,
      "RECORD_ARCHIVED",
    );
    assert.equal(
      bench.write("remediator", acted("inc-1/hypotheses@0"), { id: "inc-2" }).error,
      "RECORD_ARCHIVED",
    );
  });

  describe("changing a class", () => {
    const change = (edit) => {
      const next = structuredClone(incidents);
      edit(next.spec, next.metadata);
      return given(
        opened,
        ["detector", append("symptoms", "x")],
        ["remediator", checkpoint({ goal: "x" })],
      ).define(next);
    };

    for (const [edit, reason] of [
      [
        (spec) => spec.fields.status.enum.shift(),
        /inc-1: field status .* must be one of "mitigating"/,
      ],
      [
        (spec) => Object.assign(spec.fields.symptoms, { items: "object" }),
        /symptoms .* type object/,
      ],
      [
        (spec) => Object.assign(spec.fields.symptoms, { type: "string" }),
        /from type append to string/,
      ],
      [
        (spec) => delete spec.fields.symptoms && spec.roles.detector.write.pop(),
        /symptoms would be removed/,
      ],
      [(spec) => spec.checkpoint.sections.shift(), /section goal would be removed/],
      [
        (_, metadata) => Object.assign(metadata, { namespace: "other" }),
        /belongs to namespace kagent/,
      ],
    ]) {
      it(`refuses with the reason ${reason}`, () =>
        assert.match(change(edit).incompatible, reason));
    }

    it("accepts what no live record contradicts", () => {
      const outcome = change((spec) => {
        spec.fields.severity = { type: "integer" };
        spec.fields.hypotheses = { type: "object" };
      });
      assert.deepEqual(outcome, { class: "incidents", revision: 2, result: "changed" });
      assert.deepEqual(
        change(() => {}),
        { class: "incidents", revision: 1, result: "unchanged" },
      );
    });
  });
});
