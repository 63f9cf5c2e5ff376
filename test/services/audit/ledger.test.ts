import assert from "node:assert/strict";
import * as fc from "fast-check";
import { scopeLabel } from "../../../services/audit/labels.ts";
import { findingsBlock, readBlock } from "../../../services/audit/markers.ts";
import { beyondCollector } from "../../../services/audit/witness.ts";
import { markersIn } from "../../../services/runtime/markdown.ts";
import { AuditBench, origin } from "../../support/audit/bench.ts";
import {
  audit,
  cluster,
  explaining,
  finding,
  idOf,
  manifestOf,
  manual,
  partial,
} from "../../support/audit/documents.ts";
import { us } from "../../support/audit/forge.ts";
import { times } from "../../support/eventually.ts";

const [api, web] = [manual("api"), manual("web", { severity: "minor" })];
const labels = ["agent:audit", "audit:reliability"];

describe("an audit's ledger", () => {
  let bench;
  beforeEach(() => {
    bench = new AuditBench();
  });
  const standings = () => Array.from(bench.state.findings, ([, { standing }]) => standing);

  it("is one issue, with a generated title and labels, rewritten in place", async () => {
    await bench.run([api, web]);
    assert.equal(bench.ledger.title, "[audit] Reliability — 2 findings (1 critical)");
    assert.deepEqual(bench.ledger.labels, [...labels, "severity:critical"]);
    await bench.run([web], explaining(api));
    assert.equal(bench.forge.issues.length, 1);
    assert.equal(bench.ledger.title, "[audit] Reliability — 1 findings (0 critical)");
    assert.deepEqual(bench.ledger.labels, [...labels, "severity:minor"]);
  });

  it("has the scope, rows that link to their findings, and each finding's detail", async () => {
    await bench.run([finding("api")]);
    const { body } = bench.ledger;
    assert.match(body, /^\| prod \| us-east1 \| acme \| 3 run, 0 not applicable \|$/m);
    const [, anchor] = /\[api has no budget\]\(#user-content-([\w-]+)\)/.exec(body);
    const parts = [
      `#### <a id="${anchor}"></a>api has no budget <!-- finding:${idOf("api")} -->`,
      ...[`\`${idOf("api")}\``, "A drain takes it down.", "kubectl get pdb -n shop -l app=api"],
      ...["No resources found", "Add one.", "Drains.", "None.", "clusters/prod/api-pdb.yaml"],
      "Pull request: #2",
    ];
    assert.deepEqual(
      parts.filter((part) => !bench.section("Details").includes(part)),
      [],
    );
    assert.deepEqual(readBlock(body), { ids: [idOf("api")], scheme: 6 });
  });

  it("gets no write, and the log no finding, while the fleet is unchanged in any order", async () => {
    const gone = manual("gone");
    await bench.run([finding("db"), api, web, gone]);
    for (const rest of [explaining(gone), partial]) {
      await bench.run([finding("db"), api, web], rest);
      const logged = bench.events.length;
      bench.nowMs += 40 * 86_400_000;
      assert.deepEqual((await bench.run([web, api, finding("db")], rest)).writes, []);
      assert.deepEqual(
        bench.events.slice(logged).map(({ type }) => type.split(".")[2]),
        ["started", "report-begun", "finished", "published"],
      );
    }
  });

  it("holds a finding open whose check the collector cannot make", async () => {
    await bench.run([api]);
    const excusing = (reason) => {
      const { checks_run, ...rest } = cluster("prod");
      const others = checks_run.filter(({ check }) => check !== api.check);
      const checks_not_applicable = [{ check: api.check, reason }];
      return { scope: { clusters: [{ ...rest, checks_run: others, checks_not_applicable }] } };
    };
    await bench.run([], excusing(beyondCollector));
    assert.deepEqual(standings(), ["held"]);
    await bench.run([], excusing("the cluster has no workloads any more"));
    assert.deepEqual(standings(), ["resolved"]);
  });

  it("says in one comment what is new and what is resolved", async () => {
    await bench.run([api]);
    assert.deepEqual(bench.ledger.comments, []);
    await bench.run([web], explaining(api));
    assert.equal(bench.ledger.comments.length, 1);
    assert.match(
      bench.lastComment,
      /1 new\*\*[^*]*deployment-web[^*]*\*\*1 resolved\*\*[^*]*-api` \| resolved \|/,
    );
    assert.match(bench.section("Last resolved"), /deployment-api` \| resolved \|/);
  });

  it("takes its delta from the log, whatever a person has made of the body", async () => {
    await bench.run([api]);
    const { body } = bench.ledger;
    bench.ledger.body = findingsBlock([idOf("invented")]);
    await bench.run([api]);
    assert.deepEqual([bench.ledger.comments, body.startsWith(bench.ledger.body)], [[], true]);
  });

  it("closes when a run finds nothing, and later findings open another", async () => {
    await bench.run([finding("api")]);
    assert.equal((await bench.run([], explaining(api))).status, "CLEAN");
    assert.deepEqual(
      bench.forge.threads.map(({ state }) => state),
      ["closed", "closed"],
    );
    assert.deepEqual((await bench.run([])).writes, []);
    await bench.run([web]);
    assert.deepEqual(
      bench.forge.issues.map(({ state }) => state),
      ["closed", "open"],
    );
  });

  it("is not opened by a clean first run", async () => {
    assert.deepEqual((await bench.run([])).writes, []);
  });

  it("holds open a finding that vanishes unexplained, until it is explained", async () => {
    await bench.run([finding("api")]);
    assert.equal((await bench.run([])).status, "HELD");
    assert.deepEqual(
      bench.forge.threads.map(({ state }) => state),
      ["open", "open"],
    );
    assert.match(bench.section("Held open"), /deployment-api.*vanished without an explanation/);
    assert.deepEqual((await bench.run([])).writes, []);
    assert.equal((await bench.run([], explaining(api))).status, "CLEAN");
  });

  it("holds the findings of a cluster that left the scope, until it is retired", async () => {
    await bench.run([api]);
    const elsewhere = { scope: { clusters: [cluster("edge")] } };
    assert.equal((await bench.run([], elsewhere)).status, "HELD");
    const data = { audit, cluster: "prod" };
    bench.execute({ note: { type: "fleetlog.audit.cluster-retired.v1", data } });
    assert.equal((await bench.run([], elsewhere)).status, "CLEAN");
    assert.deepEqual(standings(), ["retired"]);
  });

  const gaps = {
    "a skipped cluster": [partial, /edge was skipped: timed out/],
    "a limitation": [
      { scope: { clusters: [cluster("prod", undefined, { limitations: "no RBAC" })] } },
      /prod: no RBAC/,
    ],
    "a check that did not run": [
      { scope: { clusters: [cluster("prod", ["no-pdb", "no-hpa"])] } },
      /1 check did not run \(blocking-pdb\)/,
    ],
    "a search for declarations that missed the repository": [
      { declared_intent_searched: ["acme/other@abcdef0"] },
      /acme\/infra was not searched/,
    ],
  };
  for (const [name, [rest, named]] of Object.entries(gaps)) {
    it(`resolves and retires nothing after ${name}, and names the gap`, async () => {
      await bench.run([finding("api")]);
      assert.equal((await bench.run([], { ...rest, ...explaining(api) })).status, "PARTIAL");
      assert.deepEqual(
        bench.forge.threads.map(({ state }) => state),
        ["open", "open"],
      );
      assert.deepEqual(standings(), ["unchecked"]);
      assert.match(bench.lastComment, named);
      assert.doesNotMatch(bench.lastComment, /resolved/);
    });
  }

  it("opens for gaps alone", async () => {
    await bench.run([], partial);
    assert.match(bench.ledger.title, /— coverage incomplete \(1 gaps, 0 findings\)$/);
    assert.match(bench.lastComment, /edge was skipped/);
  });

  describe("that the log has never held", () => {
    const inherit = (body) => bench.forge.open(us, { title: "Old", body, labels });

    it("seeds the log once, so that only the news is announced", async () => {
      inherit(findingsBlock([idOf("api"), idOf("db"), idOf("old")]));
      await bench.run([api, web], explaining(manual("db")));
      assert.equal(bench.forge.issues.length, 1);
      assert.deepEqual(bench.lastComment.match(/\d [a-z ]+(?=\*\*)|deployment-\w+(?=`)/g), [
        ...["1 new", "deployment-web", "1 resolved", "deployment-db"],
        ...["1 held open", "deployment-old"],
      ]);
    });

    for (const [name, body, why] of [
      ["another scheme", '<!-- audit-findings: ["a"] -->\n<!-- audit-id-scheme: 2 -->', /scheme/],
      ["no readable block", "<!-- audit-findings: [oops -->", /does not know/],
    ]) {
      it(`stays open for one clean run if it has ${name}`, async () => {
        inherit(body);
        await bench.run([]);
        await bench.publish();
        assert.deepEqual([bench.ledger.state, bench.ledger.comments.length], ["open", 1]);
        assert.match(bench.lastComment, why);
        await bench.run([]);
        assert.equal(bench.ledger.state, "closed");
      });
    }
  });

  it("withholds the delta, and seeds nothing, when the issue is not the one remembered", async () => {
    await bench.run([finding("api")]);
    bench.forge.open(us, { title: "Newer", body: findingsBlock([idOf("db")]), labels });
    await bench.run([web], explaining(api));
    assert.match(bench.lastComment, /^The log does not know[^*]*$/);
    assert.deepEqual(
      [bench.state.findings.get(idOf("db")), bench.pulls[0].state],
      [undefined, "open"],
    );
    await bench.run([web]);
    assert.equal(bench.pulls[0].state, "closed");
  });

  it("is not opened twice when the listing is empty or its labels are gone", async () => {
    await bench.run([api]);
    bench.forge.intercept = (verb) => (verb === "issue-list" ? { issues: [] } : undefined);
    bench.ledger.labels = ["triaged"];
    await bench.run([api]);
    assert.deepEqual(
      bench.forge.issues.map((issue) => issue.labels),
      [["triaged", ...labels, "severity:critical"]],
    );
  });

  it("is neither a person's issue with its labels, nor another install's", async () => {
    const theirs = bench.forge.open("alice", { title: "Mine", body: "", labels });
    await bench.run([finding("api")]);
    const other = new AuditBench({ forge: bench.forge, scope: scopeLabel("staging") });
    assert.deepEqual((await other.run([])).writes, []);
    await other.run([finding("db")]);
    await bench.run([], explaining(api));
    assert.deepEqual(
      [theirs.title, ...bench.forge.threads.map(({ state }) => state)],
      ["Mine", "open", "closed", "closed", "open", "open"],
    );
  });

  it("fits 2,000 findings with exact counts, lets clusters take turns, and resolves none", async () => {
    const severities = ["critical", "major", "minor", "minor"];
    const many = times(2000, (n) =>
      manual(`w${n}`, { severity: severities[n % 4], cluster: n < 1980 ? "prod" : "edge" }),
    );
    await bench.run(many);
    const { title, body } = bench.ledger;
    const shown = bench.states.length;
    assert.match(title, /2000 findings \(500 critical\)/);
    assert.ok(body.length <= 60_100 && shown > 100, `${shown} in ${body.length}`);
    assert.ok(
      body.includes(`${2000 - shown} more (${500 - shown} critical, 500 major, 1000 minor)`),
    );
    assert.equal(readBlock(body).ids.filter((id) => id.includes(".edge.")).length, 5);
    assert.equal(body.match(/^#### /gm).length, 1);
    assert.deepEqual((await bench.run(many)).writes, []);
  });

  it("fits whatever the texts, and takes no marker, mention or closing keyword from them", async () => {
    const pieces = [
      "<!-- audit-acked:x -->",
      "\n",
      "```",
      "`",
      "|",
      "@alice",
      " fixes #1",
      "<",
      "\\",
      "😀",
    ];
    const text = fc
      .tuple(fc.array(fc.constantFrom(...pieces), { maxLength: 6 }), fc.constantFrom(1, 700))
      .map(([parts, repeats]) => `x ${parts.join("").repeat(repeats)}`);
    const property = fc.property(text, fc.constantFrom(1, 70), async (words, number) => {
      bench = new AuditBench();
      const hostile = (name) =>
        finding(name, {
          ...{ title: words, impact: words, evidence: { command: words, excerpt: words } },
          recommendation: { action: words, rationale: words, risk: words },
          namespace: words.slice(0, 900),
        });
      const [old, kept] = ["old", "kept"].map((name) => times(number, (n) => hostile(name + n)));
      const skipped = times(number, (n) => ({ cluster: `c${n}`, reason: words }));
      await bench.run([...old, ...kept]);
      await bench.run(kept, explaining(...old));
      await bench.run(old, { scope: { clusters: [cluster("prod")], skipped } });
      assert.ok(bench.ledger.body.length <= 60_100);
      const written = bench.forge.threads.flatMap((one) => [
        one,
        ...one.comments,
        ...(one.commits ?? []),
      ]);
      for (const { title = "", body = "", message = "" } of written) {
        assert.ok(!markersIn(body).includes("audit-acked:x"));
        const outsideCode = body.replace(/^(`{3,})\w*\n[\s\S]*?\n\1$/gm, "");
        assert.doesNotMatch(`${title} ${outsideCode} ${message}`, /(?<!\w)@alice|fixes #1/);
      }
    });
    await fc.assert(property, { numRuns: 10 });
  });

  describe("with a collector", () => {
    it("takes the collector's evidence, and says what it contradicts", async () => {
      bench.manifest = manifestOf([api]);
      await bench.run([api, web]);
      assert.match(
        bench.section("Details"),
        /as the collector saw it\n```\n\n\*\*The collector\*\* confirms/,
      );
      assert.match(bench.section("Details"), /did not find it/);
    });

    it("resolves what it no longer finds, and never what it still flags", async () => {
      await bench.run([api, web]);
      bench.manifest = manifestOf([api, manual("db")]);
      assert.equal((await bench.run([], explaining(api))).status, "HELD");
      assert.deepEqual(standings(), ["held", "resolved", "held"]);
    });

    it("does not resolve by a check that it could not evaluate", async () => {
      await bench.run([api]);
      bench.manifest = manifestOf([], ["no-hpa"]);
      assert.equal((await bench.run([])).status, "HELD");
    });

    it("counts a cluster that the report leaves out as a gap", async () => {
      bench.manifest = manifestOf([]);
      assert.equal(
        (await bench.run([], { scope: { clusters: [cluster("edge")] } })).status,
        "PARTIAL",
      );
    });

    it("keeps apart objects whose names give one id, also when one is fixed", async () => {
      const twins = [manual("a-b"), manual("a.b")];
      await bench.run(twins, {}, { manifest: manifestOf(twins) });
      await bench.run([twins[1]], {}, { manifest: manifestOf([twins[1]]) });
      assert.deepEqual(
        Array.from(bench.state.findings, ([, { object, standing }]) => [object, standing]),
        [
          ["Deployment/a-b", "resolved"],
          ["Deployment/a.b", "seen"],
        ],
      );
    });
  });
});

describe("an audit's runs", () => {
  it("are one at a time, for two hours, and outlive a refused document", async () => {
    const bench = new AuditBench();
    await assert.rejects(bench.finish([api]), { code: "NO_RUN_IN_FLIGHT" });
    const first = await bench.start();
    await assert.rejects(bench.finish([manual("api", { title: "" })]), {
      code: "INVALID_FINDINGS",
    });
    await assert.rejects(bench.start(), { code: "RUN_IN_FLIGHT" });
    bench.nowMs += 2 * 3_600_000;
    await assert.rejects(bench.finish([api]), { code: "NO_RUN_IN_FLIGHT" });
    await bench.start();
    await assert.rejects(bench.finish([api], {}, { run: first.run }), { code: "NO_RUN_IN_FLIGHT" });
    assert.equal((await bench.finish([api])).status, "OPEN");
  });

  it("are made once for a scheduled time", async () => {
    const bench = new AuditBench();
    const slot = "2027-01-02T06:20:00.000Z";
    const run = await bench.start(slot);
    assert.deepEqual(await bench.start(slot), run);
    await bench.runs.abandon(audit, run.run, "no cluster answered", origin);
    assert.match(bench.events.at(-1).data.text, /did not finish: no cluster answered/);
    await assert.rejects(bench.start(slot), { code: "ALREADY_HANDLED" });
  });

  it("show nothing of a report that was cut short", async () => {
    const bench = new AuditBench();
    await bench.start();
    bench.beforeCommit = ({ report }) => assert.ok(!report?.[0].type.includes("finished"), "crash");
    await assert.rejects(bench.finish([api]), /crash/);
    bench.beforeCommit = () => {};
    await bench.finish([web]);
    assert.deepEqual([...bench.state.findings.keys()], [idOf("web")]);
  });

  it("change nothing when dry, and need none in flight", async () => {
    const bench = new AuditBench();
    const { actions, body } = await bench.finish([finding("api")], {}, { dry_run: true });
    assert.deepEqual(
      actions.map((action) => action.slice(0, 19)),
      ["open the ledger: [a", "open a pull request"],
    );
    assert.match(body, /api has no budget/);
    assert.deepEqual([bench.events, bench.forge.writes], [[], []]);
  });

  it("are kept and reported in chat without a repository", async () => {
    const bench = new AuditBench({ repository: undefined });
    bench.forge.intercept = (verb) => assert.fail(verb);
    await bench.run([api]);
    await bench.run([web], explaining(api));
    assert.deepEqual(bench.events.at(-1).data.text.split("\n\n"), [
      "[audit] Reliability — 1 findings (0 critical)",
      "Since the last run: 1 new, 1 resolved.",
      `- minor: web has no budget (${idOf("web")})`,
    ]);
  });
});
