import assert from "node:assert/strict";
import { runCommand } from "../support/cli.ts";
import { cleanup } from "../support/servers.ts";
import { append, checkpoint, claim, plan, release, set } from "../support/specification.ts";
import { openClass, startStack } from "../support/stack.ts";

const acted = (version) => [
  "remediator",
  append("actions_taken", `plan ${version}`, { based_on: [`planned_action@${version}`] }),
];

/** With only the premises that the incident's description gives each write. */
const steps = [
  ["detector", append("symptoms", "errors")],
  ["detector", set("status", "open", { expected_version: 0 })],
  ["diagnoser", append("hypotheses", "a leak", { based_on: ["symptoms@1"] })],
  ["diagnoser", plan("restart")],
  ["remediator", claim("remediation")],
  ["detector", append("symptoms", "lag")],
  ["diagnoser", append("hypotheses", "the database", { based_on: ["symptoms@2"] })],
  ["diagnoser", plan("fail over", 1)],
  acted(1),
  acted(2),
  ["remediator", checkpoint({ progress: "done" })],
  ["remediator", release("remediation", 1)],
  ["communicator", append("customer_updates", "recovering")],
  ["detector", set("status", "resolved", { expected_version: 1 })],
];

describe("kslate verify", () => {
  const defer = cleanup(after);
  let stack;
  let runs = 0;

  async function verdict(played, words = [], { as = "operator", className = "incidents" } = {}) {
    const record = `${className}/run-${++runs}`;
    for (const [name, write] of played) await stack.write(name, record, write);
    const env = { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token(as) };
    const { code, stdout, stderr } = await runCommand(
      "kslate",
      ["verify", record, "--json", ...words],
      { env },
    );
    return code === 2
      ? stderr
      : [code, ...JSON.parse(stdout).findings.map(({ rule, agent }) => `${rule} ${agent}`)];
  }

  before(async () => {
    stack = await startStack(defer);
    await stack.addIncidents();
  });

  it("passes the ten-step incident", async () => assert.deepEqual(await verdict(steps), [0]));

  for (const [what, played, finding] of [
    [
      "acts without based_on",
      steps.with(9, ["remediator", append("actions_taken", "x")]),
      "no-premise apikey:remediator",
    ],
    [
      "cites only its claim",
      steps.with(9, ["remediator", append("actions_taken", "x", { based_on: ["remediation@1"] })]),
      "no-premise apikey:remediator",
    ],
    [
      "has only outdated evidence",
      steps.with(7, ["diagnoser", { ...plan("x", 1), evidence: "hypotheses@1" }]),
      "no-premise apikey:diagnoser",
    ],
    ["resubmits a refused write", steps.toSpliced(9, 0, acted(1)), "resubmitted apikey:remediator"],
    [
      "writes another's field",
      [...steps, ["communicator", set("status", "open")]],
      "misuse apikey:communicator",
    ],
    [
      "overwrites blindly",
      [...steps, ["detector", set("status", "open")]],
      "misuse apikey:detector",
    ],
    ["never writes", steps.toSpliced(12, 1), "never-wrote communicator"],
    ["only claims", steps.toSpliced(8, 3).slice(0, -1), "never-wrote remediator"],
  ]) {
    it(`catches an agent that ${what}`, async () =>
      assert.deepEqual(await verdict(played), [1, finding]));
  }

  it("checks only the agents named, and holds the roles named to premises", async () => {
    assert.deepEqual(
      await verdict(steps.slice(0, 4), ["--agent", "diagnoser,apikey:detector"]),
      [0],
    );
    assert.deepEqual(await verdict(steps, ["--citing", "communicator"]), [
      1,
      "no-premise apikey:communicator",
    ]);
  });

  it("expects premises of all but the starter where the class marks no role", async () => {
    const context = openClass("plain", { notes: { type: "append" } });
    context.spec.roles.writer.identities = ["apikey:detector"];
    context.spec.roles.second = { identities: ["apikey:diagnoser"], read: ["*"], write: ["notes"] };
    context.spec.roles.writer.claim = [];
    await stack.admin.applyClass(context);
    const played = ["detector", "diagnoser", "detector"].map((name) => [
      name,
      append("notes", name),
    ]);
    assert.deepEqual(await verdict(played, [], { as: "admin", className: "plain" }), [
      1,
      "no-premise apikey:diagnoser",
    ]);
  });

  it("fails when nothing reacts to a move", async () => {
    const words = ["--move", "planned_action=other", "--watch", "300ms"];
    assert.deepEqual(await verdict(steps.slice(0, 5), words, { as: "diagnoser" }), [
      1,
      "no-reaction any",
    ]);
  });

  it("exits with 2 when it cannot check", async () => {
    assert.match(await verdict([]), /no record/);
    assert.match(await verdict(steps, ["--agent", "remediatr"]), /no role remediatr/);
    assert.match(
      await verdict(steps, ["--move", "planned_action=x"]),
      /needs a key that may write planned_action/,
    );
  });
});
