import assert from "node:assert/strict";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { headOf } from "../../../streams/index.ts";
import { podEvent, ReplayingServer } from "../../../tools/bench/replaying-server.ts";
import { collect } from "../../../tools/cli/output.ts";
import { runCommand } from "../../support/cli.ts";
import { eventually, times } from "../../support/eventually.ts";
import { cleanup, scratchFolder } from "../../support/servers.ts";
import { claim } from "../../support/specification.ts";
import { allServices, startStack } from "../../support/stack.ts";

describe("the watcher", () => {
  const defer = cleanup();
  let stack;
  let folder;
  let server;
  const oom = (workload, rest?) =>
    podEvent(`shop/${workload}-0`, "OOMKilled", "out of memory", rest);
  const incidents = (status) => collect(stack.admin.list("incidents", status && { status }));
  const count = (status, expected) =>
    eventually(async () => assert.equal((await incidents(status)).length, expected));
  const rowsBecome = (text, expected) =>
    eventually(async () =>
      assert.deepEqual(
        (await stack.rows(text)).map((row) => Object.values(row).join(" ")),
        expected,
      ),
    );
  const metrics = async () => (await fetch(stack.host.metricsUrl)).text();
  const isUp = (cluster, up) =>
    eventually(async () =>
      assert.match(await metrics(), new RegExp(`cluster_up{cluster="${cluster}".*} ${up}`)),
    );
  const fleetlog = (name, words, input?) =>
    runCommand("fleetlog", words, {
      env: { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: stack.token(name) },
      input,
    });
  const alert = (status, name = "admin", labels = {}) =>
    stack.call(name, "POST", "/webhooks/alertmanager", {
      version: "4",
      alerts: [
        {
          status,
          labels: { alertname: "Down", namespace: "shop", deployment: "api", ...labels },
          annotations: { summary: "api is down" },
          startsAt: "2027-01-01T00:00:00.123456789Z",
          endsAt: "0001-01-01T00:00:00Z",
          fingerprint: "f1",
        },
      ],
    });

  async function addCluster(name) {
    const added = await ReplayingServer.start();
    defer(() => added.close());
    await writeFile(join(folder, name), added.kubeconfig(name));
    return added;
  }

  beforeEach(async () => {
    folder = await scratchFolder(defer);
    const triage = join(folder, ".triage.yaml");
    await writeFile(
      triage,
      "\ufeff# quick\r\nrecovery: {hold: 200ms}\r\nintervals: {watch: 1s, probe: 200ms, rescan: 200ms}\r\n",
    );
    server = await addCluster("prod");
    stack = await startStack(defer, {
      services: allServices,
      env: { FLEETLOG_CLUSTERS: folder, FLEETLOG_TRIAGE: triage },
    });
    await stack.addIncidents();
    await isUp("prod", 1);
  });

  it("logs every event, opens a record for a fault, and says why the rest opened none", async () => {
    const secret = `ghp_${"a1".repeat(18)}`;
    server.emit([
      oom("api", { message: `died holding ${secret}\0` }),
      podEvent("shop/web-0", "Pulling", "", { type: "Normal" }),
      podEvent("shop/web-0", "BackOff", "restarting"),
    ]);
    await count("open", 1);
    const [{ record, fields }] = await incidents();
    assert.deepEqual(
      [
        fields.status.author,
        fields.affected_service.value,
        fields.symptoms.entries.map(({ value }) => value),
      ],
      [
        "fleetlog:triage",
        "api",
        ["OOMKilled on Pod api-0 in prod/shop: died holding [REDACTED_SECRET]\0"],
      ],
    );
    await rowsBecome(
      "select workload, reason, decision, gate, record from k8s_events order by reason",
      [
        "web BackOff filtered backoff_min_count ",
        `api OOMKilled opened  ${record}`,
        "web Pulling filtered reason ",
      ],
    );
    const { stdout } = await fleetlog("admin", ["triage", "why", "shop/web"]);
    assert.match(stdout, /BackOff +filtered +backoff_min_count +seen 1 of 3 times/);
    assert.match(stdout, /Pulling +filtered +reason +triage does not look/);
    const text = await metrics();
    for (const series of [
      'events_seen_total{.*reason="Pulling"}',
      'events_filtered_total{cluster="prod".*gate="reason"}',
      'events_injected_total{.*namespace="shop"}',
      "triage_sessions_total{.*}",
      "active_incidents{.*}",
    ]) {
      assert.match(text, new RegExp(`^k8s_event_watcher_${series} 1$`, "m"));
    }
  });

  const faults = {
    "a 410": [
      () => Object.assign(server, { fault: 500, compactedAt: server.version + 1 }).hangUp(),
      2,
    ],
    "a mute connection": [() => Object.assign(server, { fault: "mute" }), 1],
    "a 403": [() => Object.assign(server, { fault: 403 }).hangUp(), 1],
    "expired credentials": [() => Object.assign(server, { token: "second" }).hangUp(), 1],
  };
  for (const [what, [breakIt, lists]] of Object.entries(faults)) {
    it(`comes through ${what} without a gap, and announces nothing twice`, async () => {
      server.emit([oom("before")]);
      await count("open", 1);
      breakIt();
      server.emit([oom("during")]);
      await isUp("prod", 0);
      server.fault = undefined;
      await writeFile(join(folder, "prod"), server.kubeconfig("prod"));
      await isUp("prod", 1);
      await rowsBecome("select workload, decision from triage_decisions order by 1", [
        "before opened",
        "during opened",
      ]);
      await count("open", 2);
      assert.equal(server.lists, lists);
    });
  }

  it("resumes from the log after a restart, and a second replica doubles nothing", async () => {
    server.emit([oom("api")]);
    await count("open", 1);
    await stack.restart();
    await stack.replica(["watcher"]);
    server.emit(
      times(1200, (index) =>
        index % 2 ? oom("api", { count: index + 1 }) : podEvent(`shop/web-${index}`, "Pulling", ""),
      ),
    );
    server.emit([oom("last")]);
    await count("open", 2);
    await rowsBecome("select decision, count(*) from triage_decisions group by 1 order by 1", [
      "deduped 600",
      "filtered 600",
      "opened 2",
    ]);
    await rowsBecome("select count(*) from k8s_events", ["1202"]);
    assert.deepEqual(
      [server.lists, (await incidents()).map(({ fields }) => fields.symptoms.version)],
      [1, [1, 1]],
    );
  });

  it("follows its folder, and a broken cluster holds up no other", async () => {
    server.fault = "mute";
    await writeFile(join(folder, "broken"), "users: [{token: hunter2");
    const other = await addCluster("gke_acme_europe-west1_edge");
    other.emit(times(1100, (index) => podEvent(`shop/web-${index}`, `Odd${index}`, "")));
    other.emit([oom("api")]);
    await count("open", 1);
    const text = await metrics();
    assert.match(text, /cluster_up{cluster="edge",project="acme",location="europe-west1"} 1/);
    assert.match(text, /cluster_discovery_errors_total{profile="broken"}/);
    assert.ok(text.match(/events_seen_total{/g).length <= 201);
    await alert("firing", "admin", { cluster: "edge" });
    await rowsBecome("select cluster, decision from alerts", ["gke_acme_europe-west1_edge folded"]);
    await rm(join(folder, "gke_acme_europe-west1_edge"));
    await eventually(() => assert.equal(other.watching, false));
  });

  it("opens an incident for an alert, and closes it in one write when the alert resolves", async () => {
    assert.deepEqual(
      [(await alert("firing", "nobody")).status, (await alert("firing", "operator")).status],
      [401, 403],
    );
    await Promise.all([alert("firing"), alert("firing")]);
    await count("open", 1);
    await alert("resolved");
    await count("resolved", 1);
    await rowsBecome("select cluster, workload, status, decision from alerts order by time", [
      "prod api firing opened",
      "prod api resolved recovered",
    ]);
    await rowsBecome(
      "select string_agg(op, ',' order by index) from record_history group by sequence order by sequence",
      ["append,set,set", "append,checkpoint,set"],
    );
  });

  it("leaves a claimed incident to its remediator, and a recurrence after resolve opens another", async () => {
    await alert("firing");
    await count("open", 1);
    const [{ record }] = await incidents();
    await stack.as("remediator").write(record, claim("remediation"));
    await alert("resolved");
    await eventually(async () =>
      assert.match(
        (await stack.admin.get(record)).fields.symptoms.entries.at(-1).value,
        /^Recovered/,
      ),
    );
    assert.match((await fleetlog("operator", ["resolve", record])).stderr, /FORBIDDEN.*responder/);
    await count("open", 1);
    assert.equal((await fleetlog("responder", ["resolve", record])).stdout, `${record} resolved\n`);
    server.emit([oom("api")]);
    await count("open", 1);
    assert.equal((await stack.admin.get(record)).fields.symptoms.version, 2);
  });

  it("is not stopped by events that make its decisions too big for one commit", async () => {
    const long = (index) => `${index}${"\u0001".repeat(250)}`;
    server.emit(
      times(250, (index) =>
        oom(index, {
          involvedObject: { kind: "Pod", namespace: "shop", name: long(index), uid: long(index) },
          type: "Normal",
          message: long(index),
        }),
      ),
    );
    server.emit([oom("api")]);
    await count("open", 1);
    await rowsBecome("select count(*) from triage_decisions", ["251"]);
  });

  it("mutes and unmutes from the command line", async () => {
    const { id } = JSON.parse(
      (await fleetlog("admin", ["mute", "shop/api", "--for", "2h", "--json"])).stdout,
    );
    assert.match((await fleetlog("admin", ["mute"])).stdout, new RegExp(`${id} +shop +api`));
    server.emit([oom("api")]);
    await rowsBecome("select decision from k8s_events", ["muted"]);
    await fleetlog("admin", ["unmute", id]);
    server.emit([oom("api", { count: 2 })]);
    await count("open", 1);
  });

  it("tries a changed configuration on the past, and leaves no trace", async () => {
    server.emit([
      oom("api"),
      podEvent("lab/toy-0", "OOMKilled", ""),
      podEvent("shop/web-0", "ProbeWarning", ""),
    ]);
    await count("open", 2);
    await rowsBecome("select count(*) from events where type like '%effect.succeeded%'", ["2"]);
    const heads = () =>
      Promise.all(["RECORDS", "DECISIONS"].map((stream) => headOf(stack.host.runtime.log, stream)));
    const before = await heads();
    const attempt = (config) =>
      fleetlog("admin", ["triage", "try", "-f", "-", "--since", "1h"], config);
    const { stdout } = await attempt(
      "reasons: [OOMKilled, ProbeWarning]\nnamespaces: {exclude: [lab]}",
    );
    assert.match(
      stdout,
      /would not open +prod\/workload\/lab\/toy .*\nwould open +prod\/workload\/shop\/web .*\n\n.* 1 incidents are the same, and 2 differ/,
    );
    assert.deepEqual(await heads(), before);
    assert.match(
      (await attempt("gates: {settle: 120}")).stderr,
      /config.gates.settle: expected a duration/,
    );
  });
});
