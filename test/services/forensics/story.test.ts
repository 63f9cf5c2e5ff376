import assert from "node:assert/strict";
import * as fc from "fast-check";
import { streamNames } from "../../../schemas/envelope.ts";
import { TimelineFilter } from "../../../schemas/timeline.ts";
import { ForensicsVariables } from "../../../schemas/variables/forensics.ts";
import { linkerOf } from "../../../services/forensics/timeline/links.ts";
import { scanning } from "../../../services/forensics/timeline/store.ts";
import { timelineOf } from "../../../services/forensics/timeline/timeline.ts";
import { whyOf } from "../../../services/forensics/timeline/why.ts";
import { postMortem } from "../../../tools/forensics/post-mortem.ts";
import { timelineText, whyText } from "../../../tools/forensics/telling.ts";

const record = "incidents/a";
const at = (second) => new Date(Date.UTC(2027, 0, 2, 9, 0, second)).toISOString();
const event = (id, second, rest = {}) => ({
  ...{
    id,
    time: at(second),
    stream: "DECISIONS",
    subject: "decisions.x.0",
    sequence: second,
    index: 0,
  },
  ...{ type: "acme.deploy.finished.v2", actor: "ci", data: {}, ...rest },
});
const write = (id, second, data, rest = {}) =>
  event(id, second, {
    stream: "RECORDS",
    type: "fleetlog.record.written.v1",
    record,
    data: { op: "set", version: 1, ...data },
    ...rest,
  });
const storyOf = (events, filter = {}) =>
  timelineOf(
    scanning(() => [events]),
    record,
    TimelineFilter.parse(filter),
    () => [],
  );
const idsOf = async (events) => (await storyOf(events)).entries.map(({ id }) => id);

describe("a timeline", () => {
  it("shows a type that it does not know by its name and data", async () => {
    const { entries } = await storyOf([
      event("a", 1, { record, data: { version: "1.2" } }),
      event("b", 2, { record, outcome: "TIMED_OUT", data: { message: "no\nanswer" } }),
    ]);
    assert.deepEqual(
      entries.map(({ kind, summary, failed }) => [kind, summary, failed]),
      [
        ["other", 'acme deploy finished: {"version":"1.2"}', false],
        ["other", "acme deploy finished TIMED_OUT: no answer", true],
      ],
    );
  });

  it("puts a cause first although its replica's clock was ahead", async () => {
    const events = [event("effect", 1, { record, causationid: "cause" }), event("cause", 3)];
    assert.deepEqual(await idsOf(events), ["cause", "effect"]);
  });

  it("does not take in another incident that shares a correlation id", async () => {
    const correlationid = "run";
    const events = [
      event("own", 1, { record, correlationid }),
      event("shared", 2, { correlationid }),
      event("other", 3, { record: "incidents/b", correlationid, causationid: "theirs" }),
      event("theirs", 0),
    ];
    assert.deepEqual(await idsOf(events), ["own", "shared"]);
  });

  it("looks around the affected service from an hour before until it is resolved", async () => {
    const near = (id, second) => event(id, second, { workload: "api", cluster: "any" });
    const events = [
      ...[near("early", -3601), near("before", -3599), near("during", 5), near("late", 11)],
      write("opened", 0, { field: "affected_service", value: "api" }),
      write("closed", 10, { field: "status", value: "resolved" }),
    ];
    assert.deepEqual(await idsOf(events), ["before", "opened", "during", "closed"]);
  });

  it("resolves a premise in another record, and none that did not exist yet", async () => {
    const { entries } = await storyOf([
      write("theirs", 1, { field: "plan" }, { record: "incidents/b" }),
      write("ours", 2, { field: "act", based_on: ["b/plan@1", "plan@1", "plan@0"] }),
      write("later", 3, { field: "plan" }),
    ]);
    assert.deepEqual(
      entries[0].premises.map(({ id }) => id),
      ["theirs", null, null],
    );
  });

  it("leads from an input to the write whose evidence names it, and back", async () => {
    const events = [
      event("prod/1", 1),
      write("w", 2, { field: "f", evidence: "see event prod/1." }),
    ];
    const why = (event) =>
      whyOf(
        scanning(() => [events]),
        { event, limit: 5 },
        () => [],
      );
    assert.deepEqual(await idsOf(events), ["prod/1", "w"]);
    assert.equal((await why("prod/1")).effects[0].entry.id, "w");
    assert.equal((await why("w")).causes[0].entry.id, "prod/1");
  });

  it("keeps users' text as text, in a terminal and in Markdown", async () => {
    const value = "\u001b[2J | <img src=x> [a](b) @everyone `c`\n# d";
    const story = await storyOf([write("a", 1, { field: "note", value })]);
    assert.ok(timelineText(story).includes("\\u001b[2J"));
    assert.ok(
      postMortem(story).includes(
        "| set note@1: \\\\u001b\\[2J \\| \\<img src=x\\> \\[a\\](b) @\u200beveryone \\`c\\` # d |",
      ),
    );
  });

  it("is made, with every cause first, of any data and any links", async () => {
    const id = fc.constantFrom(..."abcdefg");
    const names = [
      "op",
      "field",
      "value",
      "based_on",
      "moved",
      "refusal",
      "payload",
      "event",
      "kind",
    ];
    const keys = fc.constantFrom(
      ...names,
      "files",
      "calls",
      "evidence",
      "comment",
      "proposal",
      "toString",
    );
    const types = [
      "record.written",
      "record.refused",
      "github.polled",
      "github.delivered",
      "cluster.event",
    ];
    const events = fc.uniqueArray(
      fc.record({
        ...{
          id,
          causationid: id,
          correlationid: id,
          second: fc.nat(3),
          stream: fc.constantFrom(...streamNames),
        },
        type: fc.constantFrom(
          ...[...types, "trail.recorded", "agent.step", "x"].map((type) => `fleetlog.${type}.v1`),
        ),
        data: fc.oneof(
          fc.jsonValue({ maxDepth: 1 }),
          fc.dictionary(keys, fc.jsonValue({ maxDepth: 2 })),
        ),
      }),
      { selector: (one) => one.id, minLength: 1 },
    );
    await fc.assert(
      fc.property(events, async (drawn) => {
        const all = drawn.map((one) =>
          event(one.id, one.second, { ...one, record, workload: "w" }),
        );
        const story = await storyOf(all, { all: true });
        const order = story.entries.map((one) => one.id);
        assert.deepEqual([...order].sort(), all.map((one) => one.id).sort());
        const causeOf = (name) => all.find((one) => one.id === name)?.causationid;
        for (const { id, cause, summary } of story.entries) {
          const causes = all.reduce((chain) => chain.concat(causeOf(chain.at(-1))), [cause]);
          const inCircle = causes.includes(id);
          assert.ok(inCircle || order.indexOf(cause) < order.indexOf(id));
          assert.ok(summary.length <= 200 && !summary.includes("\n"));
        }
        const why = await whyOf(
          scanning(() => [all]),
          { event: order[0], limit: 5 },
          () => [],
        );
        assert.ok(whyText(why) && timelineText(story) && postMortem(story));
      }),
    );
  });
});

describe("a task in a timeline", () => {
  /** Each part is a type, its data and the rest. Their ids are their places, from 0. */
  const told = async (parts, filter?) => {
    const events = parts.map(([type, data, rest], place) =>
      event(`${place}`, place, {
        ...{ type: `fleetlog.${type}.v1`, record, correlationid: "task", data, ...rest },
      }),
    );
    return (await storyOf(events, filter)).entries;
  };
  const trail = (service, data, rest) => [
    "trail.recorded",
    { request_id: service, ...data },
    { stream: "AUDIT", subject: `audit.${service}`, ...rest },
  ];
  const start = (service, data) => trail(service, { status: "started", ...data }, {});
  const end = (service, cause, data, outcome = "accepted") =>
    trail(service, { status: "completed", ...data }, { causationid: `${cause}`, outcome });
  const answered = (name, outcome) => ["agent.answered", { name, text: "no" }, { outcome }];
  const read = { tool: "read_record" };
  const run = { tool: "run_command" };
  const get = { tool: "kubectl", subcommand: "get", message: "kubectl get" };
  const commit = { tool: "vcs", subcommand: "commit", message: "acme/infra" };
  const blocked = { ...get, status: "blocked", rule: "secrets" };
  const rejected = { ...run, status: "rejected" };

  for (const [what, parts, lines] of [
    ["a call under way", [start("mcp", { ...read, args: "a" })], ["read_record started: a"]],
    [
      "a call, with its arguments",
      [
        ["agent.step", { text: "", calls: [{ name: read.tool }] }],
        start("mcp", { ...read, args: "a" }),
        end("mcp", 1, { ...read, result: "b" }),
        answered(read.tool, undefined),
      ],
      ["read_record completed: a"],
    ],
    [
      "a command",
      [
        ...[start("mcp", run), start("broker", get)],
        ...[end("broker", 1, { ...get, exit_code: 1 }), end("mcp", 0, run)],
      ],
      ["kubectl get completed with exit code 1"],
    ],
    [
      "a blocked command",
      [
        start("mcp", run),
        end("broker", "none", blocked, "BLOCKED"),
        end("mcp", 0, rejected, "BLOCKED"),
        answered(run.tool, "BLOCKED"),
      ],
      ["kubectl get blocked: secrets"],
    ],
    [
      "a command that never reached the broker",
      [start("mcp", run), end("mcp", 0, rejected, "FORBIDDEN"), answered(run.tool, "FORBIDDEN")],
      ["run_command rejected"],
    ],
    [
      "a call that the agent would not make, after one that failed alike",
      [end("mcp", "none", rejected, "BAD"), answered(run.tool, "BAD"), answered(run.tool, "BAD")],
      ["run_command rejected", "agent answered BAD: no"],
    ],
    [
      "a change on GitHub, and a repeat that changed nothing",
      [
        start("broker", commit),
        ["vcs.changed", { verb: "commit", repository: "acme/infra" }],
        ...[end("broker", 0, commit), start("broker", commit), end("broker", 3, commit)],
      ],
      ["commit acme/infra", "vcs commit completed: acme/infra"],
    ],
    [
      "a call that somebody else claims to have ended",
      [
        start("agents", read),
        trail("agents", { ...read, status: "completed" }, { causationid: "0", actor: "other" }),
      ],
      ["read_record started", "read_record completed"],
    ],
    [
      "the request and the result of a task that nobody asked for",
      [
        ["chat.message", { text: "Diagnose", address: { platform: "system" } }],
        ["task.submitted", { identity: "it", message: { text: "Diagnose" } }, { causationid: "0" }],
        ["agent.step", { text: "Let me look.", calls: [{ name: read.tool }] }],
        ["agent.step", { text: "A leak.\n", calls: [] }],
        ["task.ended", { state: "completed", platform: "system", text: "A leak." }],
        ["notice", { text: "A leak." }],
      ],
      ["task started for it: Diagnose", "Let me look.", "task completed: A leak."],
    ],
  ]) {
    it(`tells once of ${what}`, async () => {
      assert.deepEqual(
        (await told(parts)).map(({ summary }) => summary),
        lines,
      );
      assert.equal((await told(parts, { all: true })).length, parts.length);
    });
  }

  it("keeps a call's result in its detail", async () => {
    const parts = [start("mcp", { ...read, args: "a" }), end("mcp", 0, { ...read, result: "b" })];
    assert.equal((await told(parts))[0].detail, "read_record completed: a\nb");
  });

  it("counts an outside agent's call as failed by its status", async () => {
    const failures = ["blocked", "rejected", "failed", "abandoned", "busy"];
    const parts = ["started", "completed", "approved", ...failures].map((status) =>
      trail("agents", { ...read, status }, {}),
    );
    assert.deepEqual(
      (await told(parts, { failures: true })).map(({ summary }) => summary),
      failures.map((status) => `read_record ${status}`),
    );
  });
});

describe("links", () => {
  const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
  const linksOf = (variables, rest) =>
    linkerOf(ForensicsVariables.parse(variables))(event("a", 0, rest));

  it("lead to Cloud Console when a project is set, and nowhere otherwise", () => {
    const about = { namespace: "shop", workload: "api", traceparent };
    assert.deepEqual(linksOf({}, about), []);
    assert.deepEqual(
      linksOf({ GOOGLE_CLOUD_PROJECT: "p" }, about).map(({ url }) => decodeURIComponent(url)),
      [
        'https://console.cloud.google.com/logs/query;query=resource.type="k8s_container"\n' +
          'resource.labels.namespace_name="shop"\nresource.labels.pod_name:"api";' +
          `cursorTimestamp=${at(0)};startTime=${at(-300)};endTime=${at(300)}?project=p`,
        `https://console.cloud.google.com/traces/list?tid=${"a".repeat(32)}&project=p`,
      ],
    );
  });

  it("follow a template, for the events that can fill it safely", () => {
    const variables = { FLEETLOG_LOGS_LINK: 'https://logs.test/?q={app="{workload}"}&r={record}' };
    assert.deepEqual(linksOf(variables, { workload: "api", record }), [
      { label: "Logs", url: 'https://logs.test/?q={app="api"}&r=incidents%2Fa' },
    ]);
    for (const workload of [undefined, 'x" or "'])
      assert.deepEqual(linksOf(variables, { workload, record }), []);
  });

  it("are refused with an unknown placeholder, or another scheme", () => {
    assert.throws(() => linksOf({ FLEETLOG_LOGS_LINK: "https://x/{pod}" }), /placeholders are/);
    assert.throws(() => linksOf({ FLEETLOG_TRACE_LINK: "javascript:{trace}" }), /http/);
  });
});
