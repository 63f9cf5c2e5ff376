import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { podEvent } from "../../tools/bench/replaying-server.ts";
import { collect } from "../../tools/cli/output.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { eventually, times } from "../support/eventually.ts";
import { testCluster } from "../support/kubernetes.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { startStack } from "../support/stack.ts";

// The scheduler's events are real. There is no kubelet, so the test creates the events of one.
describe("the watcher on a real API server and scheduler", () => {
  const defer = cleanup(after);
  let cluster;
  let stack;
  let env;
  let watcher;

  async function startWatcher() {
    const launched = new Launched(["serve", "watcher"], { env });
    defer(() => launched.stop("SIGKILL"));
    watcher = launched;
    await launched.ready();
  }

  const statusesBecome = (namespace, expected) =>
    eventually(async () => {
      const all = await collect(stack.admin.list("incidents"));
      const own = all.filter(({ fields }) =>
        fields.symptoms.entries[0].value.includes(`/${namespace}:`),
      );
      assert.deepEqual(
        own.map(({ fields }) => `${fields.affected_service.value} ${fields.status.value}`).sort(),
        expected,
      );
    }, 60_000);

  async function deploy(namespace, ...workloads) {
    await cluster.kubectl(`create namespace ${namespace}`);
    for (const name of workloads)
      await cluster.kubectl(
        `-n ${namespace} create deployment ${name} --image r.example/app --replicas 3`,
      );
  }

  function createEvents(events) {
    const items = events.map(({ metadata: { name, namespace }, ...event }) => ({
      apiVersion: "v1",
      kind: "Event",
      metadata: { name, namespace },
      ...event,
    }));
    return cluster.kubectl("create -f -", { apiVersion: "v1", kind: "List", items });
  }

  before(async () => {
    cluster = await testCluster(defer);
    await cluster.startControllers();
    stack = await startStack(defer, { services: ["records", "projector", "forensics"] });
    await stack.addIncidents();
    const triage = join(await scratchFolder(defer), "triage.yaml");
    await writeFile(
      triage,
      "gates: {failedSchedulingMinSpan: 2s}\nrecovery: {hold: 1s}\nintervals: {probe: 500ms}",
    );
    env = {
      ...stack.environment,
      FLEETLOG_CLUSTERS: await cluster.fleetlogAccess("prod"),
      FLEETLOG_TRIAGE: triage,
    };
    await startWatcher();
  });

  it("opens one incident for an unschedulable Deployment, and two for two", async () => {
    await deploy("one", "payments-api");
    await deploy("two", "search", "search-indexer");
    await statusesBecome("one", ["payments-api open"]);
    await statusesBecome("two", ["search open", "search-indexer open"]);
  });

  it("folds an alert into the incident of its workload", async () => {
    const labels = { alertname: "ReplicasMismatch", namespace: "two", deployment: "search" };
    const alerts = [{ status: "firing", labels, startsAt: new Date().toISOString() }];
    const url = await watcher.listening();
    const headers = { authorization: `Bearer ${stack.token("admin")}` };
    await fetch(`${url}/webhooks/alertmanager`, {
      method: "POST",
      headers,
      body: JSON.stringify({ alerts }),
    });
    await eventually(async () =>
      assert.deepEqual(await stack.rows("select decision from alerts"), [{ decision: "folded" }]),
    );
    await statusesBecome("two", ["search open", "search-indexer open"]);
  });

  it("opens one incident for 60 pods of several workloads that fail on one registry", async () => {
    await cluster.kubectl("create namespace pulls");
    const message = (index) =>
      `Failed to pull image "r.example/app${index % 6}:v1": unexpected status: 429 Too Many Requests`;
    await createEvents(
      times(60, (index) =>
        podEvent(`pulls/app${index % 6}-7d9f8b6c5-x${1000 + index}`, "Failed", message(index), {
          count: 3,
        }),
      ),
    );
    const text =
      "select count(record) as events, count(distinct record) as incidents from k8s_events where namespace = 'pulls'";
    await eventually(async () =>
      assert.deepEqual(await stack.rows(text), [{ events: 60, incidents: 1 }]),
    );
    await statusesBecome("pulls", ["registry r.example open"]);
  });

  it("closes an incident when its fault heals, but not one whose alert still fires", async () => {
    const capacity = { cpu: "8", memory: "8Gi", pods: "110" };
    const status = {
      capacity,
      allocatable: capacity,
      conditions: [{ type: "Ready", status: "True" }],
    };
    await cluster.kubectl("create -f -", {
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: "node-1" },
      status,
    });
    await cluster.kubectl("taint node node-1 node.kubernetes.io/not-ready-");
    await statusesBecome("one", ["payments-api resolved"]);
    await statusesBecome("two", ["search open", "search-indexer resolved"]);
  });

  it("loses and repeats nothing when it, and then the API server, is killed midway", async () => {
    await cluster.kubectl("create namespace storm");
    const batch = (round) =>
      createEvents(
        times(50, (index) => podEvent(`storm/w${round}-${index}`, "OOMKilled", "out of memory")),
      );
    await Promise.all([batch(0), batch(1).then(() => watcher.stop("SIGKILL")), batch(2)]);
    await batch(3);
    await startWatcher();
    await batch(4);
    await cluster.apiServer.stop("SIGKILL");
    await cluster.apiServer.start();
    await batch(5);
    await statusesBecome(
      "storm",
      times(6, (round) => `w${round} open`),
    );
    const text = `select (select count(*) from k8s_events where namespace = 'storm') as events,
      (select count(*) from triage_decisions where namespace = 'storm' and decision <> 'recovered') as decisions,
      (select count(*) from record_history where value #>> '{}' like '%/storm:%') as symptoms`;
    await eventually(async () =>
      assert.deepEqual(await stack.rows(text), [{ events: 300, decisions: 300, symptoms: 6 }]),
    );
  });
});
