import assert from "node:assert/strict";
import { FleetlogError } from "../../../schemas/errors.ts";
import { fixBranch } from "../../../services/audit/identity.ts";
import { readBlock } from "../../../services/audit/markers.ts";
import { AuditBench } from "../../support/audit/bench.ts";
import {
  audit,
  explaining,
  filesOf,
  finding,
  fixIn,
  idOf,
  manifestOf,
  manual,
  partial,
  pathOf,
} from "../../support/audit/documents.ts";
import { us } from "../../support/audit/forge.ts";
import { times } from "../../support/eventually.ts";

const [api, web] = [finding("api"), finding("web")];
const minor = (name, rest = {}) => finding(name, { severity: "minor", ...rest });
const sibling = finding("db", fixIn(pathOf("api")));

let bench;
let forge;
const pullStates = () => bench.pulls.map(({ state }) => state);
const failing = (name, code) => (verb, when) => {
  if (verb === name && when === "before") throw new FleetlogError(code, "no");
};

function fresh() {
  bench = new AuditBench();
  ({ forge } = bench);
}

describe("a remediation pull request", () => {
  beforeEach(fresh);

  it("carries one file for all findings that share it, and links the ledger", async () => {
    await bench.run([api, sibling]);
    const [{ branch, title, body, labels, commits }, other] = bench.pulls;
    assert.deepEqual(
      {
        other,
        branch,
        title,
        labels,
        commits: commits.map(({ path, message }) => [path, message]),
      },
      {
        other: undefined,
        branch: fixBranch(audit, pathOf("api")),
        title: "fix(reliability): api has no budget (+1 more)",
        labels: ["agent:audit", "audit:reliability", "severity:critical", "audit:remediation"],
        commits: [[pathOf("api"), `fix(reliability): remediate ${idOf("api")}, ${idOf("db")}`]],
      },
    );
    assert.match(body, /^Part of #1\n/);
    assert.deepEqual(readBlock(body).ids, [idOf("api"), idOf("db")]);
    assert.deepEqual(bench.states, ["fix proposed", "fix proposed"]);
  });

  it("has its labels re-asserted on each run, and nothing else", async () => {
    await bench.run([minor("api")]);
    await bench.say(`/remediate ${idOf("api")}`);
    const [pull] = bench.pulls;
    const { body, revision } = pull;
    pull.labels = ["severity:minor", "triaged"];
    await bench.run([api, sibling], {}, { files: filesOf([api], "changed") });
    assert.deepEqual(
      [pull.labels, pull.body, pull.revision],
      [
        ["triaged", "agent:audit", "audit:reliability", "severity:critical", "audit:remediation"],
        body,
        revision,
      ],
    );
    assert.deepEqual(bench.states, ["fix proposed", "fix proposed"]);
  });

  const major = finding("api", { severity: "major" });
  const majorHpa = finding("api", { severity: "major", check: "no-hpa" });
  const floor = [
    ["critical, with no collector", api, undefined, undefined],
    ["major and additive, where the collector agrees", major, [major], undefined],
    ["major and additive, with no collector", major, undefined, "Below the floor"],
    [
      "major and additive, where the collector says minor",
      major,
      [minor("api")],
      "Below the floor",
    ],
    ["major but not additive", majorHpa, [majorHpa], "Below the floor"],
    ["minor", minor("api"), [api], "Below the floor"],
    ["critical, but not confirmed", api, [], "Awaiting"],
    ["critical, but for a person to decide", api, [{ ...api, needs_triage: true }], "Awaiting"],
  ];
  for (const [name, found, flagged, section] of floor) {
    it(`${section ? "waits for a request" : "opens by itself"} when the finding is ${name}`, async () => {
      bench.manifest = flagged && manifestOf(flagged);
      await bench.run([found]);
      assert.equal(bench.pulls.length, section ? 0 : 1);
      if (section) assert.match(bench.section(section), /deployment-api/);
      await bench.say("/remediate all");
      assert.equal(bench.pulls.length, 1);
    });
  }

  it("opens five times a run, however often it is published, and names the rest", async () => {
    const seven = times(7, (n) => finding(`w${n}`));
    await bench.run(seven);
    await bench.publish();
    assert.equal(bench.pulls.length, 5);
    assert.deepEqual(bench.section("Awaiting").match(/w\d(?=`)/g), ["w5", "w6"]);
    await bench.run(seven);
    assert.equal(bench.pulls.length, 7);
  });

  it("never opens by itself with automatic promotion off", async () => {
    bench = new AuditBench({ autoPromote: false });
    await bench.run([api]);
    assert.deepEqual([bench.pulls, bench.states], [[], ["open"]]);
  });

  it("that GitHub refuses is named on the ledger, and gives up its place", async () => {
    forge.files.set(pathOf("w0"), filesOf([finding("w0")])[0].content);
    const six = times(6, (n) => finding(`w${n}`));
    await bench.run(six);
    assert.equal(bench.pulls.length, 5);
    assert.match(
      bench.section("Pull requests that could not"),
      /w0`: main has this content already/,
    );
    assert.deepEqual((await bench.run(six)).writes, []);
  });

  it("is closed when stale: label, a comment with the command, close; its branch stays", async () => {
    await bench.run([api, manual("web")]);
    const { writes } = await bench.run([manual("web")], explaining(api));
    const [pull] = bench.pulls;
    assert.deepEqual(writes.slice(0, 3), ["update 2", "comment 2", "close 2"]);
    assert.match(
      pull.comments[0].body,
      /no longer reproduces with:\n\n```sh\nkubectl get pdb -n shop -l app=api/,
    );
    assert.ok(pull.labels.includes("audit:stale-closed") && forge.branches.has(pull.branch));
  });

  it("is not closed if it cannot be labelled", async () => {
    await bench.run([api]);
    forge.intercept = failing("proposal-update", "FORGE_FORBIDDEN");
    await assert.rejects(bench.run([], explaining(api)), { code: "FORGE_FORBIDDEN" });
    assert.deepEqual(pullStates(), ["open"]);
  });

  it("is retired when its finding's fix moves to another file", async () => {
    await bench.run([api]);
    await bench.run([finding("api", fixIn("clusters/prod/other.yaml"))]);
    assert.deepEqual(pullStates(), ["closed", "open"]);
  });

  it("is closed on a declaration alone, even by a partial run", async () => {
    await bench.run([api, web]);
    const declaration = { repo: "acme/infra", path: "intent.yaml", excerpt: "no budget" };
    await bench.run([], { ...partial, declared: [{ ...api, declaration }] });
    assert.deepEqual(pullStates(), ["closed", "open"]);
    assert.match(bench.section("Declared"), /deployment-api`: acme\/infra intent.yaml/);
  });

  it("that was withdrawn is proposed again on the usual terms, with the new fix", async () => {
    await bench.run([api]);
    await bench.run([], explaining(api));
    await bench.run([minor("api")]);
    assert.deepEqual(bench.states, ["fix withdrawn, awaiting re-proposal"]);
    await bench.run([api], {}, { files: [{ path: pathOf("api"), content: "new" }] });
    assert.deepEqual(
      [pullStates(), bench.pulls[1].commits.at(-1).content],
      [["closed", "open"], "new"],
    );
  });

  for (const when of ["before", "after"]) {
    it(`keeps what a person pushed ${when} it was withdrawn`, async () => {
      await bench.run([api]);
      const amend = () =>
        forge.push("alice", bench.pulls[0].branch, { path: pathOf("api"), content: "mine" });
      if (when === "before") amend();
      await bench.run([], explaining(api));
      if (when === "after") amend();
      await bench.run([api]);
      assert.equal(bench.pulls[1].commits.at(-1).content, "mine");
      assert.match(bench.pulls[1].comments[0].body, /A person has committed/);
    });
  }

  it("that a person closed is final, even if the fix moves to another file", async () => {
    await bench.run([api]);
    forge.close("alice", bench.pulls[0]);
    for (const found of [api, finding("api", fixIn("other.yaml"))]) {
      await bench.run([found]);
      assert.deepEqual([pullStates(), bench.states], [["closed"], ["fix refused"]]);
    }
  });

  it("that a person closed is found, however many came after it", async () => {
    await bench.run([api]);
    forge.close("alice", bench.pulls[0]);
    forge.intercept = (verb, _, { branch }) =>
      verb === "proposal-list" && !branch ? { proposals: [], complete: false } : undefined;
    await bench.run([api]);
    assert.deepEqual([pullStates(), bench.states], [["closed"], ["fix refused"]]);
  });

  it("that a person reopened stays open, and their close is final despite our label", async () => {
    await bench.run([api]);
    await bench.run([], explaining(api));
    forge.reopen("alice", bench.pulls[0]);
    await bench.run([]);
    assert.deepEqual(pullStates(), ["open"]);
    forge.close("alice", bench.pulls[0]);
    await bench.run([api]);
    assert.deepEqual([pullStates(), bench.states], [["closed"], ["fix refused"]]);
  });

  it("that merged gets one comment if a later run still finds it, and is not reopened", async () => {
    await bench.run([api]);
    forge.merge("alice", bench.pulls[0]);
    await bench.publish();
    assert.deepEqual([bench.states, bench.pulls[0].comments], [["fix proposed"], []]);
    await bench.run([api]);
    assert.deepEqual((await bench.run([api])).writes, []);
    assert.deepEqual(
      [bench.states, pullStates(), bench.pulls[0].comments.length],
      [["⚠ fix merged, still reproduces"], ["merged"], 1],
    );
    await bench.run([], explaining(api));
    assert.match(bench.section("Last resolved"), /\| resolved \(fix merged\) \(#2\) \|/);
  });

  for (const end of ["merge", "close"]) {
    it(`after a person's ${end} claims only what it names, and blocks the rest until asked`, async () => {
      await bench.run([api]);
      forge[end]("alice", bench.pulls[0]);
      await bench.run([api, sibling], {}, { files: filesOf([api], "both") });
      assert.deepEqual([bench.states[1], bench.pulls.length], ["open", 1]);
      assert.match(bench.section("Details"), /because of #2 on the same file/);
      await bench.say(`/remediate ${idOf("db")}`);
      assert.deepEqual(readBlock(bench.pulls[1].body).ids, [idOf("api"), idOf("db")]);
    });
  }
});

describe("the Kustomize check", () => {
  beforeEach(fresh);
  const nested = finding("api", fixIn("apps/shop/budgets/pdb.yaml"));
  const cases = [
    ["no kustomization", {}, undefined],
    [
      "a file that is there already",
      { "apps/kustomization.yaml": "", "apps/shop/budgets/pdb.yaml": "" },
      undefined,
    ],
    ["a mention in a comment", { "apps/shop/Kustomization": "# budgets/pdb.yaml" }, undefined],
    ["one beside it", { "apps/shop/budgets/kustomization.yml": "" }, "pdb.yaml"],
    ["one at the top", { "kustomization.yaml": "resources: [apps]" }, "apps/shop/budgets/pdb.yaml"],
    [
      "the nearest alone",
      {
        "apps/shop/kustomization.yaml": "- pdb.yaml",
        "apps/kustomization.yaml": "- shop/budgets/pdb.yaml",
      },
      "budgets/pdb.yaml",
    ],
  ];
  for (const [name, files, line] of cases) {
    it(`${line ? "makes the fix manual" : "keeps the fix"} for ${name}`, async () => {
      forge.files = new Map(Object.entries(files));
      await bench.run([nested]);
      assert.deepEqual(bench.states, [line ? "open" : "fix proposed"]);
      if (!line) return;
      const shown = [
        Object.keys(files)[0],
        `"- ${line}" under resources:`,
        "```yaml\n# apps/shop/budgets/pdb.yaml\n```",
      ];
      assert.deepEqual(
        shown.filter((text) => !bench.ledger.body.includes(text)),
        [],
      );
    });
  }

  it("leaves the five places to others, and refuses requests by name with the note", async () => {
    forge.files.set("apps/kustomization.yaml", "");
    await bench.run([nested, ...times(5, (n) => finding(`w${n}`))]);
    assert.equal(bench.pulls.length, 5);
    assert.match((await bench.say(`/remediate ${idOf("api")}`))[0], /has a manual remediation/);
    await assert.rejects(bench.remediate(idOf("api")), {
      code: "NOT_PROMOTABLE",
      message: /deployment-api has a manual.*apps\/kustomization.yaml does not list/,
    });
  });

  it("keeps the fix once the kustomization lists it", async () => {
    for (const text of ["", "- shop/budgets/pdb.yaml"]) {
      forge.files.set("apps/kustomization.yaml", text);
      await bench.run([nested]);
    }
    assert.deepEqual(bench.states, ["fix proposed"]);
  });

  for (const code of ["FORGE_UNAVAILABLE", "FORGE_RATE_LIMITED", "SERVICE_UNAVAILABLE"]) {
    it(`stops before any write on ${code}, and the same finish then works`, async () => {
      forge.intercept = failing("tree", code);
      await assert.rejects(bench.run([api]), { message: /^BROKER UNAVAILABLE/ });
      assert.deepEqual([forge.writes, bench.events.length], [[], 1]);
      forge.intercept = () => {};
      assert.equal((await bench.finish([api])).status, "OPEN");
    });
  }

  it("makes the fix manual, naming no kustomization, when the broker refuses", async () => {
    forge.files.set("apps/kustomization.yaml", "");
    forge.intercept = failing("snapshot", "FORGE_FORBIDDEN");
    await bench.run([nested]);
    assert.match(bench.ledger.body, /could not check/);
    assert.deepEqual([bench.pulls, bench.ledger.body.includes("kustomization.yaml")], [[], false]);
  });

  it("follows the check that the file was handed in, and is not too large", async () => {
    const files = [{ path: pathOf("web"), content: "x".repeat(600_000) }];
    const { warnings } = await bench.run([api, web], {}, { files });
    assert.match(warnings.join(), /api-pdb.yaml was not handed in.*web-pdb.yaml is over 512 KiB/);
    assert.deepEqual(bench.states, ["open", "open"]);
  });
});

describe("/remediate", () => {
  const command = `/remediate ${idOf("api")}`;
  beforeEach(async () => {
    fresh();
    await bench.run([
      minor("api"),
      minor("web"),
      manual("db", { remediation: { kind: "gcloud" } }),
    ]);
  });

  it("gets one answer, which names each target and what became of it", async () => {
    await bench.say(`/remediate ${idOf("web")}`);
    const replies = await bench.say(`${command} ${idOf("web")}, ${idOf("db")}\n/remediate @bob`);
    assert.equal(replies.length, 1);
    const lines = replies[0].split("\n");
    assert.match(lines[0], /-api`: opened https:.*\/3$/);
    assert.match(
      lines[1],
      /-web`: already open, with its labels re-asserted and its diff untouched: .*\/2$/,
    );
    assert.match(lines[2], /-db`: has a gcloud remediation: its fix is a command to run/);
    assert.match(lines[3], /^- @\u200bbob: is not a finding/);
    forge.writes = [];
    await bench.publish();
    assert.deepEqual(forge.writes, []);
  });

  it("gets one reply and nothing else without write access, and none from a bot", async () => {
    assert.match((await bench.say(command, "mallory")).join(), /^Nothing was done.*write access/);
    assert.deepEqual([await bench.say(command, "other[bot]"), bench.pulls], [[], []]);
  });

  it("waits, and keeps the ledger open, while access is unknown", async () => {
    forge.access.set("alice", "unknown");
    await assert.rejects(bench.say(command), /has not said/);
    const gone = explaining(api, web, manual("db"));
    await assert.rejects(bench.run([], gone), /has not said/);
    assert.equal(bench.ledger.state, "open");
    forge.access.set("alice", "yes");
    await bench.publish();
    assert.match(bench.ledger.comments.at(-2).body, /was not reported by the last run/);
    assert.equal(bench.ledger.state, "closed");
  });

  for (const [text, mistake] of [
    ["please /remediate all", /mid-sentence/],
    ["/remediate", /no target/],
  ]) {
    it(`answers "${text}" with the syntax and the ids that would work`, async () => {
      const [reply] = await bench.say(text);
      assert.match(reply, mistake);
      assert.deepEqual(reply.match(/deployment-\w+/g), ["deployment-api", "deployment-web"]);
      assert.deepEqual(bench.pulls, []);
    });
  }

  it("cannot be silenced by a pasted marker, and works under a personal token", async () => {
    const own = forge.comment("alice", bench.ledger, command);
    own.own = true;
    await bench.say(`<!-- audit-acked:${own.node_id} -->`, "mallory");
    assert.equal(bench.pulls.length, 1);
  });

  it("revives a refused fix only by name, in a comment written after the close", async () => {
    await bench.say(command);
    forge.comment("alice", bench.ledger, command);
    forge.close("bob", bench.pulls[0]);
    await bench.publish();
    assert.match(bench.lastComment, /superseded: a person closed/);
    assert.match((await bench.say("/remediate all"))[0], /-api`: superseded.*\n.*-web`: opened/);
    assert.match((await bench.remediate(idOf("api")))[0], /superseded/);
    assert.match((await bench.say(command))[0], /opened/);
    assert.deepEqual(pullStates(), ["closed", "open", "open"]);
  });

  it("is queued for a retry when GitHub fails, and then carried out without a second answer", async () => {
    forge.intercept = failing("proposal-create", "FORGE_UNAVAILABLE");
    await assert.rejects(bench.say(command));
    assert.match(bench.lastComment, /queued for a retry/);
    forge.intercept = () => {};
    await bench.publish();
    assert.deepEqual([pullStates(), bench.ledger.comments.length], [["open"], 2]);
    assert.deepEqual([...bench.state.requests], []);
  });

  it("has no cap", async () => {
    await bench.run(times(40, (n) => minor(`w${n}`)));
    assert.equal((await bench.say("/remediate all")).length, 1);
    assert.equal(bench.pulls.length, 40);
  });

  it("gives up on the rest when one pull request after another is refused", async () => {
    await bench.run(times(30, (n) => minor(`w${n}`)));
    forge.intercept = failing("commit", "FORGE_FORBIDDEN");
    const [reply] = await bench.say("/remediate all");
    const tally = (text) => reply.split(text).length - 1;
    assert.deepEqual([tally("`: could not be opened"), tally("`: not tried")], [20, 10]);
  });

  it("is answered on a ledger that has been closed", async () => {
    await bench.run([], explaining(api, web, manual("db")));
    assert.match((await bench.say(command)).join(), /no longer the audit's ledger/);
  });

  it("is not answered, nor the ledger closed, past the comments that can be read", async () => {
    for (const _ of times(1000, String)) forge.comment(us, bench.ledger, "filler");
    assert.deepEqual(await bench.say(command), []);
    await bench.run([], explaining(api, web, manual("db")));
    assert.deepEqual(
      [bench.ledger.state, /too long to be read/.test(bench.ledger.body)],
      ["open", true],
    );
  });
});
