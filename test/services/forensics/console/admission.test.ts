import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Admissions } from "../../../../schemas/console.ts";
import { describeIssues } from "../../../../schemas/errors.ts";
import { admit } from "../../../../services/forensics/console/admission.ts";

describe("who may sign in", () => {
  const verified = (email, more = {}) => ({ email, email_verified: true, ...more });
  const admitted = (users, claims, nameClaim = "email") =>
    admit({ nameClaim, groupsClaim: "groups", admissions: Admissions.parse(users) }, claims);

  it("gives a person the grants of every rule that names them", () => {
    const users =
      "*@example.com,\r\n OnCall@example.com = operate + exec,\ngroup:SRE team=forensics,";
    assert.deepEqual(admitted(users, verified("oncall@Example.com", { groups: ["SRE team"] })), {
      identity: "user:oncall@example.com",
      grants: ["exec", "forensics", "operate"],
    });
    assert.deepEqual(admitted(users, verified("dev@example.com")).grants, []);
    assert.deepEqual(admitted(users, verified("a@b.org", { groups: "SRE team" })).grants, [
      "forensics",
    ]);
    assert.equal(admitted("Dev", { login: "Dev" }, "login").identity, "user:Dev");
  });

  for (const [why, users, claims, nameClaim] of [
    ["a longer domain", "*@example.com", verified("a@notexample.com")],
    ["a domain that only starts alike", "*@example.com", verified("a@example.com.example.org")],
    ["an address that is not verified", "*", { email: "a@example.com", email_verified: "false" }],
    ["an address of which nothing is said", "*", { email: "a@example.com" }],
    ["a letter that only folds to ours", "k@example.com", verified("\u212a@example.com")],
    ["part of a group's name", "group:sre", verified("a@example.com", { groups: "not-sre" })],
    ["a name in another case", "dev", { login: "Dev" }, "login"],
    ["no name", "*", {}],
  ]) {
    it(`refuses ${why}`, () => {
      assert.throws(() => admitted(users, claims, nameClaim), { code: "FORBIDDEN" });
    });
  }

  it("names what is wrong with a rule", () => {
    const problem = (text) => describeIssues(Admissions.safeParse(text).error);
    assert.match(problem("a@example.com, b@example.com=root"), /^\[1]\.grants\[0]: .*"forensics"/);
    assert.match(problem("*example.com"), /expected NAME, \*@DOMAIN/);
  });

  it("reads any text, and admits by it nobody whom it does not name", async () => {
    const piece = fc.constantFrom(
      "a",
      "group:",
      "=",
      "+",
      ",",
      "\n",
      " ",
      "@",
      "operate",
      "!",
      "\0",
    );
    await fc.assert(
      fc.property(fc.array(piece), (pieces) => {
        const text = pieces.join("");
        if (Admissions.safeParse(text).success)
          assert.throws(() => admitted(text, verified("z@z", { groups: ["z"] })), /not among/);
      }),
    );
  });
});
