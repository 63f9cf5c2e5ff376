import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { postgresStore } from "../../../services/forensics/timeline/postgres.ts";
import { packagePath } from "../../../services/runtime/package.ts";
import { Client } from "../../../tools/client/index.ts";
import { Offline } from "../../../tools/forensics/offline.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually } from "../../support/eventually.ts";
import { playIncident, startFleet } from "../../support/incident.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";
import { append, claim, set } from "../../support/specification.ts";
import { request, sharedContext } from "../../support/stack.ts";

describe("after an incident", () => {
  const defer = cleanup(after);
  let stack;
  let record;
  const get = (path, query?) => stack.admin.call({ path, query });
  const timeline = (query?, name = record) => get(`/v1/timeline/${name}`, query);
  const summaries = async (query) => (await timeline(query)).entries.map((one) => one.summary);
  const run = (name, ...words) =>
    runCommand(name, words, {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token("admin") },
    });
  const refusal = async () => (await timeline({ kind: "refusal" })).entries[0];
  const json = (value) => JSON.parse(JSON.stringify(value));

  before(async () => {
    stack = await startFleet(defer);
    record = await playIncident(stack, defer);
  });

  describe("the timeline", () => {
    it("merges every stream in causal order, after what came just before", async () => {
      const { entries, workloads, current } = await timeline();
      const symptom = "OOMKilled on Pod payments-0 in prod/shop: out of memory";
      assert.deepEqual(
        entries.map(({ context, kind, summary }) => `${context ?? kind}: ${summary}`),
        [
          "merge: acme/infra#7 is merged: Lower the memory limit (touched shop/payments/deployment.yaml)",
          "merge: push acme/charts main: Bump the chart (touched values/payments.yaml)",
          "rollout: ScalingReplicaSet Deployment/payments: Scaled up to 3",
          "filtered: Unhealthy Pod/payments-0: Readiness probe failed (seen 1 of 3 times)",
          "cluster: OOMKilled Pod/payments-0: out of memory",
          `triage: opened the incident as critical: ${symptom}`,
          `write: appended symptoms@1: ${symptom}`,
          "write: set affected_service@1: payments",
          "write: set status@1: open",
          "write: appended hypotheses@1: a leak",
          "write: set planned_action@1: restart",
          "write: claimed remediation@1",
          "write: appended hypotheses@2: the limit",
          "write: set planned_action@2: raise the limit",
          "refusal: append actions_taken refused, STALE_PREMISE: planned_action had moved from 1 to 2 by apikey:diagnoser",
          "chat: Raise the limit",
          "task: task started for user:alice: Raise the limit",
          "tool: kubectl get completed",
          "tool: kubectl delete blocked: read-only",
          "pull-request: opened acme/infra#9: Raise the limit",
          "task: task completed: Opened acme/infra#9",
          "pull-request: acme/infra#9 is merged: Raise the limit",
          "write: appended actions_taken@1: raised",
          'write: saved checkpoint@1: {"progress":"done"}',
          "write: released remediation@2",
          "write: set status@2: resolved",
          "triage: incident ended: closed",
        ],
      );
      assert.deepEqual(workloads, [{ cluster: "prod", namespace: "shop", workload: "payments" }]);
      assert.equal(current, true);
    });

    it("leads from a refusal to the write that it cited, and to the one that replaced that", async () => {
      const plans = (await timeline({ actor: "diagnoser" })).entries.filter(
        ({ write }) => write.field === "planned_action",
      );
      const { premises, moved } = await refusal();
      assert.deepEqual(premises, [{ text: "planned_action@1", id: plans[0].id, record }]);
      assert.deepEqual([moved.length, moved[0].id], [1, plans[1].id]);
    });

    it("filters by failure, kind, actor, time and number", async () => {
      assert.equal((await summaries({ failures: true })).length, 2);
      assert.equal((await summaries({ kind: "chat,task" })).length, 3);
      assert.equal((await summaries({ actor: "user:*", kind: "tool" })).length, 2);
      assert.equal(
        (await summaries({ before: "0s", limit: 1 }))[0],
        "OOMKilled Pod/payments-0: out of memory",
      );
      assert.equal((await timeline({ limit: 1 })).truncated, true);
      assert.ok(
        (await summaries({ all: true })).includes("OOMKilled Pod/payments-0 (×2): out of memory"),
      );
      const { time, summary } = await refusal();
      const { entries } = await timeline({ since: time, until: time });
      assert.ok(
        entries.every((one) => one.time === time) && entries.some((one) => one.summary === summary),
      );
      await assert.rejects(timeline({ kind: "writes" }), {
        code: "INVALID_REQUEST",
        message: /kind/,
      });
      await assert.rejects(timeline({}, "incidents/never"), { code: "NOT_FOUND" });
    });

    it("waits for news, and sends only that", async () => {
      await stack.write("detector", "incidents/live", append("symptoms", "one"));
      const { cursor: after } = await timeline({}, "incidents/live");
      assert.deepEqual((await timeline({ after }, "incidents/live")).entries, []);
      const waiting = timeline({ after, wait_seconds: 25 }, "incidents/live");
      await stack.write("detector", "incidents/live", append("symptoms", "two"));
      assert.deepEqual(
        (await waiting).entries.map(({ number, summary }) => [number, summary]),
        [[1, "appended symptoms@2: two"]],
      );
    });

    it("takes back a call's start when its end comes", async () => {
      const call = { tool: "grep", request_id: "1", record: "incidents/calling" };
      const submit = (rest) =>
        stack.call("detector", "POST", "/v1/tool-calls", { records: [{ ...call, ...rest }] });
      await submit({ event_type: "tool_call_start", args: "oom" });
      const { entries, cursor: after } = await timeline({}, call.record);
      await submit({ status: "failed", result: "no such file" });
      const news = await timeline({ after }, call.record);
      assert.deepEqual(
        [...entries, ...news.entries].map(({ number, summary, failed }) => [
          number,
          summary,
          failed,
        ]),
        [
          [0, "grep started: oom", false],
          [0, "grep failed: no such file", true],
        ],
      );
      assert.deepEqual(news.withdrawn, [entries[0].id]);
    });

    it("is read by an index, whatever it is selected by", async () => {
      const client = await stack.host.runtime.database().pool.connect();
      defer(() => client.release(true));
      // On so few rows a scan is cheaper. Only where there is no index does it remain.
      await client.query("SET enable_seqscan = off");
      for (const [by, index] of Object.entries({
        ...{ record: "record", id: "id_stream", workload: "workload_time", thread: "thread" },
        ...{
          correlationid: "correlation_id",
          causationid: "causation_id",
          merge: "merge",
          citing: "citing",
        },
      })) {
        let plan;
        const query = async ({ text, values }) => {
          plan = JSON.stringify((await client.query(`EXPLAIN ${text}`, values)).rows);
          return { rows: [] };
        };
        await postgresStore({ query })({ by, values: ["x"], limit: 10 });
        assert.match(plan, new RegExp(`event_rows_${index}_index`), by);
      }
    });
  });

  describe("why", () => {
    const outline = (steps) =>
      steps.map(
        ({ depth, relation, entry }) => `${depth} ${relation} ${entry.summary.split(":")[0]}`,
      );

    it("goes back from a refusal to the cluster's event", async () => {
      const { position } = await refusal();
      assert.deepEqual(outline((await get("/v1/why", { event: `records:${position}` })).causes), [
        "1 premise set planned_action@1",
        "2 evidence appended hypotheses@1",
        "1 moved set planned_action@2",
        "2 evidence appended hypotheses@2",
        "3 premise appended symptoms@1",
        "4 evidence opened the incident as critical",
        "5 cause OOMKilled Pod/payments-0",
      ]);
    });

    it("goes back from a pull request to the person", async () => {
      const { causes, people } = await get("/v1/why", { event: "proposed:acme/infra#9" });
      assert.deepEqual(outline(causes), [
        "1 task task started for user",
        "2 cause Raise the limit",
      ]);
      assert.deepEqual(people, ["user:alice"]);
    });

    it("goes forwards from a plan to what it overtook and what was done on it", async () => {
      const event = `${record}/planned_action@2`;
      assert.deepEqual(outline((await get("/v1/why", { event })).effects), [
        "1 moved append actions_taken refused, STALE_PREMISE",
        "1 premise appended actions_taken@1",
      ]);
      assert.equal((await get("/v1/why", { event, limit: 1 })).truncated, true);
      await assert.rejects(get("/v1/why", { event: `${record}/status@9` }), { code: "NOT_FOUND" });
    });
  });

  describe("time travel", () => {
    it("gives at each position and time what a read gave then", async () => {
      const name = "incidents/travel";
      const past = async (at) => get(`/v1/records/${name}/past`, { at });
      const seen = [];
      for (const [writer, write] of [
        ["detector", set("status", "open", { expected_version: 0 })],
        ["remediator", claim("remediation")],
        ["detector", append("symptoms", { deep: [1] })],
        ["detector", set("status", "mitigating", { expected_version: 1 })],
      ]) {
        await stack.write(writer, name, write);
        seen.push(await stack.admin.read(name));
        const { as_of, ...now } = await past(seen.at(-1).position);
        assert.deepEqual([now, (await past(as_of.time)).as_of], [seen.at(-1).record, as_of]);
      }
      for (const { record, position } of seen)
        assert.deepEqual((await past(position)).fields, record.fields);
      assert.deepEqual(
        [(await past("1h")).as_of, (await past("0")).fields.status.version],
        [null, 0],
      );
      await assert.rejects(past("yesterday"), { code: "INVALID_REQUEST", message: /position/ });
    });

    it("shows a reader only its own fields, and keeps timelines from it", async () => {
      const roles = {
        writer: { identities: ["apikey:detector"], read: ["*"], write: ["*"] },
        reader: { identities: ["apikey:operator"], read: ["open"] },
      };
      const fields = { open: { type: "string" }, closed: { type: "string" } };
      await stack.admin.applyClass(sharedContext("mixed", { fields, roles }));
      for (const field of ["open", "closed"])
        await stack.write("detector", "mixed/a", set(field, "x"));
      const { body } = await stack.call("operator", "GET", "/v1/records/mixed/a/past?at=999");
      const [visible] = await Array.fromAsync(stack.as("operator").history("mixed/a"));
      assert.deepEqual(
        [Object.keys(body.fields), body.as_of.position],
        [["open"], visible.position],
      );
      for (const path of ["/v1/timeline/mixed/a", `/v1/why?event=${visible.id}`, "/v1/export"]) {
        assert.match((await stack.call("operator", "GET", path)).body.message, /forensics grant/);
      }
    });
  });

  describe("other ways in", () => {
    it("answers from an exported file as the server does", async () => {
      const folder = await scratchFolder(defer);
      const { time, position } = await refusal();
      const files = {
        "incident.jsonl": [record],
        "all.jsonl.gz": [],
        "range.jsonl": ["--since", time],
      };
      await Promise.all(
        Object.entries(files).map(([name, words]) =>
          run("fleetlog", "export", ...words, "-o", join(folder, name)),
        ),
      );
      for (const name of Object.keys(files)) {
        const offline = new Offline(join(folder, name));
        const past = await get(`/v1/records/${record}/past`, { at: position });
        assert.deepEqual(json(await offline.past(record, position)), past, name);
        assert.deepEqual(
          json(await offline.history(record)),
          await Array.fromAsync(stack.admin.history(record)),
        );
        if (name.startsWith("range")) continue;
        const { entries } = await timeline({ all: true });
        assert.deepEqual(
          json((await offline.timeline(record, { all: true })).entries),
          entries,
          name,
        );
        const { causes } = await get("/v1/why", { event: `RECORDS:${position}` });
        assert.deepEqual(
          json((await offline.why({ event: `RECORDS:${position}` })).causes),
          causes,
        );
      }
      const file = join(folder, "incident.jsonl");
      assert.doesNotMatch(readFileSync(file, "utf8"), /Another (service|namespace)|key\.created/);
      for (const [command, ...words] of [
        ["fleetlog", "timeline", record, "--markdown"],
        ["kslate", "diff", record, position],
        ["kslate", "verify", record],
      ]) {
        const [online, offline] = await Promise.all([
          run(command, ...words),
          runCommand(command, [...words, "--file", file]),
        ]);
        assert.deepEqual(offline, online);
        assert.match(online.stdout, /remediator|communicator/);
      }
    });

    it("follows the log live, and plays it at a chosen speed", async () => {
      const name = "incidents/followed";
      await stack.write("detector", name, append("symptoms", "old"));
      const events = stack.admin.replay({ record: name, follow: true, speed: 1000, limit: 2 });
      assert.equal((await events.next()).value.data.value, "old");
      await stack.write("detector", name, append("symptoms", "new"));
      assert.deepEqual(
        (await Array.fromAsync(events)).map(({ data }) => data.value),
        ["new"],
      );
      assert.deepEqual(
        await Array.fromAsync(stack.admin.replay({ record, speed: 50 })),
        await Array.fromAsync(stack.admin.replay({ record })),
      );
    });

    it("stops following for a key that is revoked", async () => {
      const { token } = await stack.admin.createKey("leaver", ["forensics"]);
      const events = new Client(stack.url, { token }).replay({
        record: "incidents/followed",
        follow: true,
      });
      for (const _ of ["old", "new"]) await events.next();
      await stack.admin.revokeKeys("leaver");
      await stack.write("detector", "incidents/followed", append("symptoms", "later"));
      await assert.rejects(events.next(), { code: "UNREACHABLE" });
    });

    // Last, because these calls become part of the incident.
    it("has MCP tools for those with the grant", async () => {
      const call = async (key, name, input) => {
        const body = {
          jsonrpc: "2.0",
          id: 1,
          method: "tools/call",
          params: { name, arguments: input },
        };
        const headers = {
          accept: "application/json, text/event-stream",
          "content-type": "application/json",
        };
        const { result } = (
          await request(stack.url, stack.token(key), "POST", "/mcp", body, headers)
        ).body;
        return JSON.parse(result.content[0].text);
      };
      const inputs = {
        timeline: { record, kind: ["refusal"], since: "1h", before: "5m" },
        why: { event: "m1" },
        sql: { query: "select $1::int as n", params: [7] },
      };
      assert.deepEqual((await call("admin", "timeline", inputs.timeline)).entries, [
        await refusal(),
      ]);
      assert.deepEqual((await call("admin", "why", inputs.why)).people, ["user:alice"]);
      assert.deepEqual((await call("admin", "sql", inputs.sql)).rows, [{ n: 7 }]);
      for (const [name, input] of Object.entries(inputs)) {
        assert.equal((await call("operator", name, input)).error, "FORBIDDEN");
      }
    });
  });

  describe("the queries of the manual", () => {
    const page = readFileSync(packagePath("docs", "queries.md"), "utf8");
    const queries = [...page.matchAll(/^## ([^\n]+)\n.*?```sql\n(.*?)^```/gms)];
    const has = (columns) => (row) =>
      Object.entries(columns).every(([name, value]) =>
        value instanceof RegExp ? value.test(row[name]) : row[name] === value,
      );
    const expected = {
      "How long did each incident take to mitigate?": { to_mitigate: /^00:0/, to_resolve: /^00:0/ },
      "Which agents act on stale information?": {
        author: "apikey:remediator",
        stale: 1,
        percent: 50,
      },
      "What had changed under each refused write?": {
        field: "planned_action",
        your_version: 1,
        current_version: 2,
      },
      "Which workloads are the noisiest?": { workload: "payments", warnings: 3, incidents: 1 },
      "What is triage holding back?": { reason: "Unhealthy", events: 2 },
      "Which alerts are firing now?": { name: "Down", workload: "api" },
      "Which open incidents has nobody claimed?": { record: "incidents/lapsed" },
      "Which services keep coming back?": { service: "payments", incidents: 1 },
      "Whose leases ran out?": { record: "incidents/lapsed", holder: "apikey:remediator" },
      "Who asked for this pull request?": {
        number: 9,
        asked_by: "user:alice",
        request: "Raise the limit",
      },
      "What was merged in the hour before each incident?": {
        number: 7,
        title: "Lower the memory limit",
      },
      "Which commands were blocked or failed?": {
        subcommand: "delete",
        rule: "read-only",
        calls: 1,
      },
      "How long do people wait for an answer?": { platform: "github", tasks: 1, failed: 0 },
    };

    before(async () => {
      await stack.write(
        "remediator",
        "incidents/lapsed",
        claim("remediation", { lease_seconds: 0.1 }),
      );
      const labels = { alertname: "Down", namespace: "shop", deployment: "api" };
      const alerts = [{ status: "firing", labels, startsAt: new Date().toISOString() }];
      await stack.call("admin", "POST", "/webhooks/alertmanager", { alerts });
      await eventually(async () =>
        assert.equal((await stack.rows("select from record_history where op = 'lapse'")).length, 1),
      );
    });

    it("are all here", () => assert.equal(queries.length, Object.keys(expected).length));

    for (const [question, columns] of Object.entries(expected)) {
      it(question, async () => {
        const rows = await stack.rows(
          queries.find(([section]) => section.startsWith(`## ${question}`))[2],
        );
        assert.ok(rows.some(has(columns)), JSON.stringify(rows));
      });
    }
  });
});
