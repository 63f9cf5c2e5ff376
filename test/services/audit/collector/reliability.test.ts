import {
  budget,
  checkTable,
  deployment,
  object,
  ownedBy,
  pod,
  service,
  workload,
} from "../../../support/audited.ts";

const exempt = { "kubeagents.x-k8s.io/reliability-audit": "exempt" };
const pair = (rest = {}) => deployment({ replicas: 2, ...rest });
const having = (container, rest = {}) => deployment({ container, ...rest });
const node = (name, spec?) => object("Node", { name, spec });
const autoscaler = (minReplicas, maxReplicas, target = {}, rest = {}) =>
  object("HorizontalPodAutoscaler", {
    spec: {
      minReplicas,
      maxReplicas,
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "api", ...target },
    },
    ...rest,
  });

describe("the reliability checks of capacity", () => {
  const both = { cpu: "1", memory: "1Gi" };
  const range = (limit, namespace?) =>
    object("LimitRange", { namespace, spec: { limits: [{ type: "Container", ...limit }] } });
  const withInit = (init) =>
    having(
      { resources: { limits: both } },
      { pod: { initContainers: [{ name: "side", ...init }] } },
    );
  const none = "major: app: no cpu or memory request";
  checkTable("no-requests", [
    ["no requests", deployment(), none],
    [
      "no memory request",
      having({ resources: { requests: { cpu: "1" } } }),
      "major: app: no memory request",
    ],
    [
      "a native sidecar",
      withInit({ restartPolicy: "Always" }),
      "major: side: no cpu or memory request",
    ],
    [
      "Autopilot, as minor",
      [deployment(), node("gk3-prod-pool")],
      "minor: app: no cpu or memory request",
    ],
    ["another namespace's default", [deployment(), range({ defaultRequest: both }, "other")], none],
    ["requests", having({ resources: { requests: both } })],
    ["limits, and a plain init container", withInit({})],
    ["a LimitRange's default", [deployment(), range({ defaultRequest: both })]],
    ["an owned workload", deployment({ metadata: ownedBy("Operator") })],
    ["zero replicas", deployment({ replicas: 0 })],
    ["the exempting label", deployment({ metadata: { labels: exempt } })],
    ["the exempting annotation", deployment({ metadata: { annotations: exempt } })],
    ["a system namespace", deployment({ namespace: "kube-system" })],
    ["a CronJob", workload("CronJob")],
  ]);
  checkTable("no-memory-limit", [
    [
      "only a request",
      [having({ resources: { requests: both } }), range({ defaultRequest: both })],
      "major: app: no memory limit",
    ],
    ["a limit", having({ resources: { limits: both } })],
    ["the pod's limit", deployment({ pod: { resources: { limits: both } } })],
    ["a LimitRange's default", [deployment(), range({ default: both })]],
  ]);
  const three = deployment({ replicas: 3 });
  checkTable("no-hpa", [
    [
      "three replicas",
      [three, autoscaler(1, 5, { kind: "StatefulSet" })],
      "minor: 3 replicas, and no autoscaler targets it",
    ],
    ["an autoscaled one", [three, autoscaler(1, 5)]],
    ["two replicas", pair()],
    ["a StatefulSet", workload("StatefulSet", { replicas: 3 })],
  ]);
  checkTable("hpa-cannot-scale", [
    ["equal bounds", [three, autoscaler(3, 3)], "major: minReplicas and maxReplicas are both 3"],
    ["a missing target", autoscaler(1, 3), "minor: Deployment/api does not exist"],
    ["room to scale", [three, autoscaler(2, 3)]],
    [
      "a kind that is not listed",
      autoscaler(1, 3, { apiVersion: "argoproj.io/v1alpha1", kind: "Rollout" }),
    ],
    ["an exempt target", [deployment({ metadata: { labels: exempt } }), autoscaler(3, 3)]],
  ]);
  checkTable("hpa-floors-at-one", [
    [
      "a served target",
      [three, service(), autoscaler(undefined, 4)],
      "minor: minReplicas 1, maxReplicas 4",
    ],
    ["a worker", [three, autoscaler(1, 4)]],
    ["a floor of two", [three, service(), autoscaler(2, 4)]],
    ["a ceiling of one", [three, service(), autoscaler(1, 1)]],
  ]);
  checkTable("single-replica", [
    ["one behind a Service", [deployment(), service()], "minor: 1 replica behind a Service"],
    ["a Service with no selector", [deployment(), service({ selector: {} })]],
    ["Recreate", [deployment({ spec: { strategy: { type: "Recreate" } } }), service()]],
    ["an autoscaled one", [deployment(), service(), autoscaler(1, 4)]],
    ["two", [pair(), service()]],
  ]);
});

describe("the reliability checks of disruption", () => {
  const where = (operator, ...values) =>
    budget({ selector: { matchExpressions: [{ key: "app", operator, values }] } });
  const bare = "major: several replicas, and no budget selects them";
  checkTable("no-pdb", [
    ["two replicas", pair(), bare],
    ["a StatefulSet", workload("StatefulSet", { replicas: 2 }), bare],
    ["a budget elsewhere", [pair(), budget({}, { namespace: "other" })], bare],
    ["a budget for others", [pair(), where("NotIn", "api")], bare],
    ["a budget with no selector", [pair(), budget({ selector: undefined })], bare],
    ["matching labels", [pair(), budget()]],
    ["a matching expression", [pair(), where("In", "web", "api")]],
    ["an empty selector", [pair(), budget({ selector: {} })]],
    ["one replica", deployment()],
    ["a DaemonSet", workload("DaemonSet")],
  ]);
  const rolledOut = pod({ metadata: ownedBy("ReplicaSet") });
  checkTable("blocking-pdb", [
    ["maxUnavailable 0", [pair(), budget({ maxUnavailable: 0 })], "critical: maxUnavailable 0"],
    [
      "maxUnavailable 0%",
      [pair(), budget({ maxUnavailable: "0%" })],
      "critical: maxUnavailable 0%",
    ],
    [
      "all replicas, in a surge too",
      [pair(), pod(), pod(), pod(), budget({ minAvailable: 2 })],
      "critical: minAvailable 2 of 2",
    ],
    ["100%", [pair(), budget({ minAvailable: "100%" })], "critical: minAvailable 100% of 2"],
    [
      "a share that rounds up to all",
      [pair(), budget({ minAvailable: "51%" })],
      "critical: minAvailable 51% of 2",
    ],
    [
      "pods of a kind that is not listed",
      [rolledOut, budget({ minAvailable: 1 })],
      "critical: minAvailable 1 of 1",
    ],
    ["room for one", [pair(), budget({ minAvailable: 1 })]],
    ["a small share", [pair(), budget({ maxUnavailable: "1%" })]],
    ["one that selects nothing", budget({ maxUnavailable: 0 })],
    [
      "an exempt workload's",
      [pair({ metadata: { labels: exempt } }), budget({ maxUnavailable: 0 })],
    ],
  ]);
  checkTable("pdb-overlapping", [
    [
      "two budgets",
      [pair(), budget(), budget({ selector: {} }, { name: "all" })],
      "critical: selected by all, api",
    ],
    ["one", [pair(), budget(), where("DoesNotExist")]],
  ]);
  const recreate = { spec: { strategy: { type: "Recreate" } } };
  const rolling = (rollingUpdate) => ({
    spec: { strategy: { type: "RollingUpdate", rollingUpdate } },
  });
  checkTable("strategy-causes-downtime", [
    ["Recreate that serves", [pair(recreate), service()], "major: strategy Recreate"],
    ["Recreate that does not", pair(recreate), "minor: strategy Recreate"],
    ["all at once", pair(rolling({ maxUnavailable: "100%" })), "minor: maxUnavailable 100% of 2"],
    ["a share that rounds down", pair(rolling({ maxUnavailable: "99%" }))],
    ["one replica", deployment(recreate)],
  ]);
  const claim = (...accessModes) =>
    object("PersistentVolumeClaim", { name: "data", spec: { accessModes } });
  const mounting = (rest = {}) =>
    deployment({
      pod: { volumes: [{ name: "d", persistentVolumeClaim: { claimName: "data" } }] },
      ...rest,
    });
  checkTable("rwo-claim-contended", [
    [
      "a surge",
      [mounting(), claim("ReadWriteOnce")],
      "major: maxSurge 25%, and the single-node claim data",
    ],
    [
      "two replicas",
      [mounting({ replicas: 2, ...rolling({ maxSurge: 0 }) }), claim("ReadWriteOncePod")],
      "major: several replicas, and the single-node claim data",
    ],
    ["one without a surge", [mounting(rolling({ maxSurge: 0 })), claim("ReadWriteOnce")]],
    ["Recreate", [mounting(recreate), claim("ReadWriteOnce")]],
    ["a shared claim", [mounting(), claim("ReadWriteOnce", "ReadWriteMany")]],
  ]);
});

describe("the reliability checks of placement", () => {
  const [host, zone] = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"];
  const term = (key, ...values) => ({ matchExpressions: [{ key, operator: "In", values }] });
  const requiring = (...nodeSelectorTerms) =>
    deployment({
      pod: {
        affinity: {
          nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
        },
      },
    });
  const zonal = { pod: { nodeSelector: { [zone]: "z1" } } };
  checkTable("rigid-scheduling", [
    [
      "a node by selector",
      deployment({ pod: { nodeSelector: { [host]: "a" } } }),
      "critical: requires the node a",
    ],
    ["a node by affinity", requiring(term(host, "a")), "critical: requires the node a"],
    ["a zone", requiring(term(zone, "z1"), term(zone, "z1")), "major: requires the zone z1"],
    ["a StatefulSet with no disks", workload("StatefulSet", zonal), "major: requires the zone z1"],
    [
      "one with zonal disks",
      workload("StatefulSet", { ...zonal, spec: { volumeClaimTemplates: [{}] } }),
    ],
    ["two zones", requiring(term(zone, "z1", "z2"))],
    ["a node or a pool", requiring(term(host, "a"), term("pool", "b"))],
  ]);
  const spread = (whenUnsatisfiable) =>
    pair({ pod: { topologySpreadConstraints: [{ whenUnsatisfiable }] } });
  const apart = pair({
    pod: {
      affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{}] } },
    },
  });
  checkTable("no-spread", [
    ["two replicas", pair(), "minor: several replicas, no spread constraint or anti-affinity"],
    ["a constraint", spread("DoNotSchedule")],
    ["anti-affinity", apart],
    ["one replica", deployment()],
  ]);
  const stacked = [service(), node("a"), pod(), pod()];
  checkTable("spread-not-achieved", [
    [
      "an advisory constraint",
      [spread("ScheduleAnyway"), ...stacked, node("b")],
      "major: 2 ready pods, all on a",
    ],
    [
      "a pod elsewhere that is not ready",
      [apart, ...stacked, node("b"), pod({ node: "b", ready: false })],
      "major: 2 ready pods, all on a",
    ],
    ["pods on two nodes", [apart, ...stacked, node("b"), pod({ node: "b" })]],
    ["one usable node", [apart, ...stacked, node("b", { unschedulable: true })]],
    ["a strict constraint", [spread("DoNotSchedule"), ...stacked, node("b")]],
  ]);
});

describe("the reliability checks of a pod's life", () => {
  const probe = (rest = {}) => ({ httpGet: { path: "/", port: 80 }, ...rest });
  checkTable("probes-readiness", [
    ["a served container", [deployment(), service()], "major: app: no readinessProbe"],
    ["a probe", [having({ readinessProbe: probe() }), service()]],
    ["a worker", deployment()],
    ["a proxy", [having({ name: "istio-proxy" }), service()]],
  ]);
  checkTable("probes-liveness", [
    ["a DaemonSet", workload("DaemonSet"), "minor: app: no livenessProbe"],
    ["a probe", having({ livenessProbe: probe() })],
    ["a proxy", having({ name: "cloud-sql-proxy" })],
  ]);
  const probed = (liveness) => having({ livenessProbe: probe(liveness), readinessProbe: probe() });
  checkTable("liveness-preempts-readiness", [
    [
      "equal probes",
      probed({}),
      "major: app: one test restarts it after 30 s and unreadies it after 30 s",
    ],
    ["a later one", probed({ initialDelaySeconds: 1 })],
    ["another test", probed({ httpGet: { path: "/live", port: 80 } })],
  ]);
  const hook = (preStop) => ({ lifecycle: { preStop } });
  const served = {
    name: "app",
    ports: [{ containerPort: 80 }],
    ...hook({ sleep: { seconds: 5 } }),
  };
  checkTable("rollout-drops-traffic", [
    ["two replicas", [pair(), service()], "major: app: no preStop hook"],
    ["a DaemonSet", [workload("DaemonSet"), service()], "major: app: no preStop hook"],
    [
      "a hook on the container that serves",
      [pair({ pod: { containers: [served, { name: "logs" }] } }), service()],
    ],
    ["one replica", [deployment(), service()]],
    ["a worker", pair()],
  ]);
  const script = (text, rest?) => having(hook({ exec: { command: ["sh", "-c", text] } }), rest);
  checkTable("prestop-outlives-grace", [
    [
      "the default grace",
      having(hook({ sleep: { seconds: 30 } })),
      "major: app: sleeps 30 s of 30 s",
    ],
    ["a script", script("drain; /bin/sleep 1m"), "major: app: sleeps 60 s of 30 s"],
    ["a longer grace", script("sleep 45", { pod: { terminationGracePeriodSeconds: 60 } })],
    ["no sleep and no grace", script("drain", { pod: { terminationGracePeriodSeconds: 0 } })],
  ]);
});

describe("the reliability checks of Services and CronJobs", () => {
  const slice = (endpoints, ports = null) =>
    object("EndpointSlice", {
      metadata: { labels: { "kubernetes.io/service-name": "api" } },
      endpoints,
      ports,
    });
  checkTable("service-selects-nothing", [
    ["no endpoints", [service(), slice(null)], "major: no endpoint for app=api"],
    [
      "only terminating ones",
      [service({ type: "NodePort" }), slice([{ conditions: { terminating: true } }])],
      "critical: no endpoint for app=api",
    ],
    ["one that is not ready", [service(), slice([{ conditions: { ready: false } }])]],
    ["no selector", service({ selector: undefined })],
    ["an ExternalName", service({ type: "ExternalName" })],
    ["a workload scaled to zero", [service(), deployment({ replicas: 0 })]],
  ]);
  const named = (type?) =>
    service({ type, ports: [{ name: "web", port: 80, targetPort: "http" }] });
  checkTable("service-port-unresolved", [
    ["an unknown name", [named(), slice([{}])], "major: port 80: no pod has a port named http"],
    [
      "a load balancer's",
      [named("LoadBalancer"), slice([{}])],
      "critical: port 80: no pod has a port named http",
    ],
    ["a known name", [named(), slice([{}], [{ name: "web" }])]],
    ["a number", [service(), slice([{}])]],
    ["empty slices", [named(), slice([])]],
  ]);

  const hour = (count) => new Date(count * 3_600_000).toISOString();
  const cronJob = (status = {}, spec = {}) =>
    workload("CronJob", { metadata: { uid: "1", creationTimestamp: hour(0) }, spec, status });
  const job = (start, end?, type = "Complete") =>
    object("Job", {
      metadata: { ...ownedBy("CronJob"), creationTimestamp: hour(start) },
      status: {
        startTime: hour(start),
        conditions: end && [{ type, status: "True", lastTransitionTime: hour(end) }],
      },
    });
  const [late, failed] = [{ lastScheduleTime: hour(24) }, job(23, 23.5, "Failed")];
  checkTable("schedule-never-succeeds", [
    [
      "a day of failures",
      [cronJob(late), failed, job(24)],
      `major: every finished Job failed; no success since ${hour(0)}`,
    ],
    ["a recent success", [cronJob({ ...late, lastSuccessfulTime: hour(1) }), failed]],
    ["a Job that worked", [cronJob(late), failed, job(1, 2)]],
    ["no finished Job", [cronJob(late), job(24)]],
    ["a suspended one", [cronJob(late, { suspend: true }), failed]],
  ]);
  const overlap = "major: concurrencyPolicy Allow, and a Job outlasted the widest gap between two";
  const slow = [job(1, 2), job(2, 2.1), job(3, 3.1)];
  checkTable("cronjob-runs-overlap", [
    ["a run as long as the gap", [cronJob(), ...slow], overlap],
    ["one that never ended", [cronJob(), job(1), job(2), job(3)], overlap],
    ["short runs", [cronJob(), job(1, 1.5), job(2, 2.5), job(3)]],
    ["Forbid", [cronJob({}, { concurrencyPolicy: "Forbid" }), ...slow]],
    ["two Jobs", [cronJob(), job(1, 5), job(2, 6)]],
  ]);
});
