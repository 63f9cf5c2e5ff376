import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { checks } from "../../services/audit/collector/checks.ts";
import { loadStreams } from "../../services/audit/streams.ts";
import { budget, object, service, workload } from "../support/audited.ts";
import { runCommand } from "../support/cli.ts";
import { startGithub } from "../support/github/index.ts";
import { testCluster } from "../support/kubernetes.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";
import { adminKey, startStack } from "../support/stack.ts";

const path = "clusters/prod/shop/api.yaml";
const declared = `\ufeff# The shop's API.
apiVersion: v1
kind: ServiceAccount
metadata: {name: api, namespace: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 2 # Never one.
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      serviceAccountName: api
      containers:
      - name: api
        image: registry.example.com/api:1
        resources: {limits: {cpu: 1, memory: 1Gi}}
        livenessProbe: {tcpSocket: {port: 80}}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}
`.replaceAll("\n", "\r\n");

describe("audits of a real API server", () => {
  const defer = cleanup(after);
  let cluster;
  let github;
  let repo;
  let stack;

  before(async () => {
    cluster = await testCluster(defer);
    await cluster.kubectl("create namespace shop");
    await cluster.kubectl("apply -f -", declared);
    github = await startGithub(defer, { "acme/infra": { [path]: declared } });
    repo = github.repository();
    const file = join(await scratchFolder(defer), "audits.yaml");
    const unscheduled = [...(await loadStreams(undefined)).keys()].map((id) => [
      id,
      { cron: "off" },
    ]);
    await writeFile(file, stringify({ streams: Object.fromEntries(unscheduled) }));
    const env = {
      ...github.env,
      FLEETLOG_AUDITS: file,
      FLEETLOG_CLUSTERS: await cluster.fleetlogAccess("prod"),
    };
    stack = await startStack(defer, { services: ["audit", "broker"], env });
  });

  async function collect(audit, ...words) {
    const env = { FLEETLOG_URL: stack.url, FLEETLOG_TOKEN: adminKey };
    const { code, stdout, stderr } = await runCommand(
      "fleetlog",
      ["audit", "collect", "--json", "--audit", audit, ...words],
      { env },
    );
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  }

  it("proposes a budget that applies, and resolves the finding once it has been", async () => {
    assert.equal((await collect("obtainability-audit")).status, "OPEN");
    const [[ledger], [pull]] = [repo.issues, repo.pulls];
    assert.match(ledger.body, /no-pdb\.prod\.shop\.deployment-api/);
    const writes = github.writes.length;
    await collect("obtainability-audit");
    assert.deepEqual(github.writes.slice(writes), []);

    repo.merge("alice", pull.number);
    await collect("obtainability-audit");
    assert.match(repo.thread(ledger.number).body, /fix merged, still reproduces/);

    await cluster.kubectl("apply -f -", repo.read("main", "clusters/prod/shop/api-pdb.yaml"));
    assert.equal((await collect("obtainability-audit")).status, "CLEAN");
    assert.equal(repo.thread(ledger.number).state, "closed");
    assert.deepEqual([repo.issues.length, repo.pulls.length], [1, 1]);
  });

  it("turns a token off with one line, and finds nothing in Kubernetes' own roles", async () => {
    const found = async () =>
      (await collect("compliance-audit", "--print")).findings.map(({ check }) => check);
    assert.deepEqual(await found(), ["unbound-sa-automount", "podsecurity-gaps"]);
    await collect("compliance-audit");
    const edited = repo.read(repo.pulls.at(-1).branch, path);
    const line = "      automountServiceAccountToken: false\r\n";
    assert.equal(edited, declared.replace("      serviceAccountName", `${line}$&`));
    await cluster.kubectl("apply -f -", edited);
    assert.deepEqual(await found(), ["podsecurity-gaps"]);
  });

  it("gives commands that kubectl accepts, and that print something", async () => {
    await cluster.kubectl("create namespace bad");
    await cluster.kubectl("create -f -", { apiVersion: "v1", kind: "List", items: careless() });
    const reports = await Promise.all(
      ["compliance-audit", "obtainability-audit"].map((audit) => collect(audit, "--print")),
    );
    const proofs = new Map(
      reports
        .flatMap(({ findings }) => findings)
        .map(({ check, evidence }) => [check, evidence.command]),
    );
    // These need a kubelet, or days.
    const unseen = ["spread-not-achieved", "schedule-never-succeeds", "cronjob-runs-overlap"];
    assert.deepEqual(
      [...checks.keys()].filter((slug) => !proofs.has(slug)),
      unseen,
    );
    const lists = reports.flatMap(({ scope }) =>
      scope.clusters[0].checks_run.map(({ command }) => command),
    );
    for (const command of new Set([...proofs.values(), ...lists])) {
      const words = command.replace(/^kubectl | --context prod$|'/g, "");
      assert.notEqual(await cluster.kubectl(words), "", command);
    }
  });

  it("is partial, and resolves nothing, when a list is refused", async () => {
    const role = JSON.parse(await cluster.kubectl("get clusterrole fleetlog -o json"));
    const rules = role.rules.filter(({ apiGroups }) => !apiGroups.includes("policy"));
    await cluster.kubectl("replace -f -", { ...role, rules });
    const { status, body } = await collect("obtainability-audit");
    assert.equal(status, "PARTIAL");
    assert.match(body, /poddisruptionbudgets could not be listed/);
  });
});

/** Objects that fail every check that an API server alone can show. */
function careless() {
  const probe = { tcpSocket: { port: 80 } };
  const make = (apiVersion, one) => ({
    apiVersion,
    ...one,
    metadata: { ...one.metadata, namespace: "bad" },
  });
  const deployment = (options) => make("apps/v1", workload("Deployment", options));
  const autoscaler = (name, minReplicas) =>
    make(
      "autoscaling/v2",
      object("HorizontalPodAutoscaler", {
        name,
        spec: {
          minReplicas,
          maxReplicas: 2,
          scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name },
        },
      }),
    );
  const rbac = "rbac.authorization.k8s.io";
  const binding = (name, subject) =>
    make(
      `${rbac}/v1`,
      object("ClusterRoleBinding", {
        name: `bad-${name}`,
        roleRef: { apiGroup: rbac, kind: "ClusterRole", name },
        subjects: [{ kind: "User", name: subject }],
      }),
    );
  return [
    make("v1", object("ServiceAccount", { name: "default" })),
    make("v1", object("ServiceAccount")),
    make("v1", workload("Pod")),
    make(
      "batch/v1",
      workload("CronJob", { spec: { schedule: "@daily" }, pod: { restartPolicy: "Never" } }),
    ),
    deployment({
      replicas: 3,
      spec: { strategy: { rollingUpdate: { maxUnavailable: 3 } } },
      container: {
        image: "app",
        securityContext: { capabilities: { add: ["SYS_ADMIN"] } },
        volumeMounts: [{ name: "host", mountPath: "/host" }],
      },
      pod: {
        hostPID: true,
        serviceAccountName: "api",
        nodeSelector: { "kubernetes.io/hostname": "a" },
        initContainers: [{ name: "init", image: "init:1" }],
        volumes: [
          { name: "host", hostPath: { path: "/" } },
          { name: "data", persistentVolumeClaim: { claimName: "api" } },
        ],
      },
    }),
    deployment({
      name: "one",
      container: {
        livenessProbe: probe,
        readinessProbe: probe,
        lifecycle: { preStop: { sleep: { seconds: 30 } } },
      },
    }),
    deployment({ name: "fixed", replicas: 2 }),
    deployment({ name: "low" }),
    autoscaler("fixed", 2),
    autoscaler("low", 1),
    make(
      "v1",
      object("PersistentVolumeClaim", {
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      }),
    ),
    make("v1", service({ type: "LoadBalancer", ports: [{ port: 22, targetPort: "ssh" }] })),
    ...["one", "low"].map((name) => make("v1", service({ selector: { app: name } }, { name }))),
    make(
      "discovery.k8s.io/v1",
      object("EndpointSlice", {
        metadata: { labels: { "kubernetes.io/service-name": "api" } },
        addressType: "IPv4",
        endpoints: [{ addresses: ["10.1.0.1"] }],
      }),
    ),
    ...["api", "twin"].map((name) => make("policy/v1", budget({ maxUnavailable: 0 }, { name }))),
    make(
      `${rbac}/v1`,
      object("ClusterRole", {
        name: "all",
        rules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }],
      }),
    ),
    binding("all", "ana"),
    binding("cluster-admin", "ana"),
    binding("nothing", "system:anonymous"),
  ];
}
