import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { connect } from "nats";
import pLimit from "p-limit";
import { packagePath } from "../../services/runtime/package.ts";
import { Client } from "../../tools/client/index.ts";
import { serviceNames } from "../../tools/service-names.ts";
import { runCommand } from "../support/cli.ts";
import { eventually } from "../support/eventually.ts";
import { startGithub } from "../support/github/index.ts";
import { chart, helm } from "../support/helm.ts";
import { standInKubelet } from "../support/kubelet.ts";
import { testCluster } from "../support/kubernetes.ts";
import { scriptedModel } from "../support/model.ts";
import { cleanup, query } from "../support/servers.ts";
import { append } from "../support/specification.ts";
import { deliver } from "../support/stack.ts";

const componentOf = (pod) => pod.metadata.labels["app.kubernetes.io/component"];

describe("the chart, installed on a real API server, with its pods run as it gives them", () => {
  const defer = cleanup(after);
  const running = {};
  let cluster;
  let kubelet;
  let github;
  let values;
  let url;
  let admin;

  const release = (verb, ...rest) =>
    helm([verb, "fleetlog", ...rest, "-n", "ops"], {
      kubeconfig: cluster.admin,
      values: verb === "test" ? undefined : values,
    });
  const generated = (key) => kubelet.secret("fleetlog-generated", key);
  const fleetlog = (words) =>
    runCommand("fleetlog", words.split(" "), {
      env: { FLEETLOG_URL: url, FLEETLOG_TOKEN: generated("admin-key") },
    });

  async function addCrd(name) {
    await cluster.kubectl(`apply -f ${packagePath("test", "cluster", "crds", `${name}.yaml`)}`);
    await eventually(() => cluster.kubectl(`get ${name}`));
  }

  async function install() {
    github = await startGithub(defer);
    const { env: model } = await scriptedModel(defer);
    await cluster.kubectl("create namespace ops");
    await cluster.kubectl("label namespace ops pod-security.kubernetes.io/enforce=restricted");
    const stringData = { app: github.app.privateKey, model: model.FLEETLOG_MODEL_KEY };
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "mine" }, stringData };
    await cluster.kubectl("-n ops create -f -", secret);
    // The same API server, spelt so that it counts as another.
    const east = await cluster.kubeconfig(
      "east",
      cluster.tokens.admin,
      `https://127.1:${cluster.port}`,
    );
    await writeFile(east, await cluster.kubectl(`config view --flatten --kubeconfig ${east}`));
    await cluster.kubectl(`-n ops create secret generic fleet --from-file=${east}`);
    await addCrd("platformagents");
    const agent = { apiVersion: "kubeagents.x-k8s.io/v1alpha1", kind: "PlatformAgent" };
    await cluster.kubectl("create -f -", { ...agent, metadata: { name: "main" } });
    values = {
      kubeconfigsSecret: "fleet",
      platformAgent: { name: "default/main" },
      listenAddress: "$(POD_IP)",
      defaults: { replicas: 1 },
      example: { enabled: true },
      ingress: { host: "fleetlog.example.com" },
      nats: { executors: ["worker", "other"] },
      credentials: {
        githubAppKey: { secret: "mine", key: "app" },
        modelKey: { secret: "mine", key: "model" },
      },
      config: {
        githubAppId: github.app.id,
        githubApiUrl: github.url,
        githubPaceMs: 0,
        repositories: ["acme/infra"],
        model: model.FLEETLOG_MODEL,
        modelUrl: model.FLEETLOG_MODEL_URL,
        agentDiagnose: false,
        chat: { executor: { bus: "worker" } },
      },
    };
    await release("install", chart);
  }

  before(async () => {
    cluster = await testCluster(defer);
    await cluster.startControllers(["statefulset,clusterrole-aggregation,root-ca-cert-publisher"]);
    await install();
    await eventually(async () => {
      kubelet = await standInKubelet(defer, cluster, "ops");
      assert.equal(kubelet.pods.length, serviceNames.length + 4);
    }, 60_000);
    const isServer = (pod) => ["nats", "postgres"].includes(componentOf(pod));
    const servers = await Promise.all(kubelet.pods.filter(isServer).map(kubelet.run));
    await Promise.all(servers.map(kubelet.ready));
    const services = await pLimit(4).map(
      kubelet.pods.filter((pod) => !isServer(pod)),
      async (pod) => {
        const started = await kubelet.run(pod);
        await kubelet.ready(started);
        return started;
      },
    );
    for (const one of [...servers, ...services]) running[componentOf(one.pod)] = one;
    url = `http://${running.records.address}:7420`;
    admin = new Client(url, { token: generated("admin-key") });
  });

  it("passes helm test, in which doctor finds every process, server and cluster", async () => {
    await eventually(async () => {
      const { checks } = await admin.call({ path: "/v1/doctor" });
      assert.deepEqual(
        checks.filter(({ status }) => status !== "ok"),
        [],
      );
    });
    const testing = release("test", "--timeout=60s");
    const pod = await eventually(() => cluster.kubectl("-n ops get pod fleetlog-test -o json"));
    const doctor = await kubelet.run(JSON.parse(pod));
    const phase = (await doctor.exited) === 0 ? "Succeeded" : "Failed";
    const patch = JSON.stringify({ status: { phase } });
    await cluster.kubectl(`-n ops patch pod fleetlog-test --subresource=status -p ${patch}`);
    await testing.catch((error) => assert.fail(error.message + doctor.output));
    const expected = [
      "sync mode",
      "disk fleetlog-nats-2",
      "postgres",
      "cluster in-cluster",
      "cluster east",
    ];
    for (const name of [...expected, "process agent", "github acme/infra", "lag RECORDS"])
      assert.match(doctor.output, new RegExp(`^ok +${name} `, "m"));
    assert.match(doctor.output, /3 copies of each stream/);
  });

  it("loads the example class, and takes a ServiceAccount's write through to SQL", async () => {
    await cluster.kubectl("-n ops wait sharedcontext/incidents --for=condition=Accepted");
    await cluster.kubectl("-n ops create serviceaccount detector");
    const token = await cluster.kubectl("-n ops create token detector --audience fleetlog");
    await new Client(url, { token }).write("incidents/one", append("symptoms", "5xx"));
    const { rows } = await admin.sql(
      "select author from record_history where record = 'incidents/one'",
    );
    assert.deepEqual(rows, [{ author: "sa:ops/detector" }]);
    const secret = generated("webhook-secret");
    assert.equal((await deliver(url, "ping", {}, { secret })).status, 200);
  });

  it("lets the watcher see the scheduler's events, the broker read, and an audit collect", async () => {
    await eventually(async () => {
      const { rows } = await admin.sql("select distinct reason from k8s_events");
      assert.ok(rows.some(({ reason }) => reason === "FailedScheduling"));
    });
    const read = await fleetlog(
      "exec --cluster in-cluster -- kubectl get deployments,nodes -n ops -o name",
    );
    assert.match(read.stdout, /deployment.apps\/fleetlog-broker/, read.stderr);
    for (const stream of ["compliance-audit", "obtainability-audit"]) {
      const audit = await fleetlog(`audit collect --audit ${stream} --print`);
      assert.equal(audit.code, 0, audit.stderr);
      assert.doesNotMatch(audit.stderr, /partial/);
    }
  });

  it("gives the broker GitHub tokens from the minter, and the agent its model", async () => {
    const { code, stdout } = await fleetlog("doctor --live");
    assert.equal(code, 0, stdout);
    assert.match(stdout, /^ok +model /m);
    assert.ok(github.app.minted.length > 0);
  });

  it("lets the usage service set the PlatformAgent's status", () =>
    eventually(async () => {
      const agent = JSON.parse(await cluster.kubectl("get platformagent main -o json"));
      assert.equal(typeof agent.status.usage.toolExecutionsTotal, "number");
    }, 90_000));

  it("lets no service read a Secret, or change anything but a status", async () => {
    for (const service of serviceNames) {
      const as = `--as system:serviceaccount:ops:fleetlog-${service}`;
      const review = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectRulesReview" };
      const answer = await cluster.kubectl(`create --validate=false -o json ${as} -f -`, {
        ...review,
        spec: { namespace: "ops" },
      });
      const excess = JSON.parse(answer).status.resourceRules.filter(({ verbs, resources }) =>
        verbs.every((verb) => ["get", "list", "watch"].includes(verb))
          ? resources.some((one) => /^secrets$|^\*$|\/(proxy|exec)$/.test(one))
          : resources.some(
              (one) => !/reviews$|^(sharedcontexts|platformagents)\/status$/.test(one),
            ),
      );
      assert.deepEqual({ service, excess }, { service, excess: [] });
    }
  });

  it("serves each service's metrics on the port that its pod declares", async () => {
    const ports = { watcher: 9095, broker: 8766, gateway: 9096, agent: 9097 };
    for (const service of serviceNames) {
      const answer = await fetch(
        `http://${running[service].address}:${ports[service] ?? 7421}/metrics`,
      );
      assert.match(await answer.text(), /^process_start_time_seconds \d+/m);
    }
  });

  it("runs a task on an executor that has only its own NATS login", async () => {
    const { pod, env } = running.github;
    const options = {
      name: "worker",
      natsUrl: env.NATS_URL.replaceAll(
        /fleetlog:\w+@/g,
        `executor-worker:${generated("executor-worker")}@`,
      ),
      tls: { caFile: env.FLEETLOG_NATS_CA_FILE },
    };
    const script = `import { runExecutor } from "${pathToFileURL(packagePath("dist/tools/client/executor.js"))}";
      await runExecutor((job) => "Done: " + job.text, ${JSON.stringify(options)});`;
    const command = ["node", "--input-type=module", "--eval", script];
    const containers = [{ ...pod.spec.containers[0], command, args: [] }];
    const executor = await kubelet.run({ ...pod, spec: { ...pod.spec, containers } });
    assert.match((await fleetlog("chat hello")).stdout, /Done: hello/, executor.output);
  });

  it("refuses that login every other subject", async () => {
    const access = {
      servers: `${running.nats.address}:4222`,
      tls: { ca: kubelet.secret("fleetlog-nats-tls", "ca.crt"), servername: "localhost" },
    };
    await assert.rejects(connect(access), /Authorization Violation/);
    const login = { user: "executor-worker", pass: generated("executor-worker") };
    const connection = await connect({ ...access, ...login });
    defer(() => connection.close());
    const refused = [];
    void (async () => {
      for await (const { permissionContext: about } of connection.status())
        if (about) refused.push(`${about.operation} ${about.subject}`);
    })();
    const published = [
      ...["kslate.incidents", "decisions.keys.0", "chat.slack", "chat.executor.other"],
      ...["fleetlog.executors.other.next", "fleetlog.import", "$O.FLEETLOG_PAYLOADS.C.a"],
      ...["$JS.API.STREAM.MSG.GET.CHAT", "$JS.API.CONSUMER.CREATE.CHAT"],
    ];
    const heard = [">", "chat.>", "_INBOX.>", "_INBOX_other.>", "fleetlog.executors.worker.*"];
    for (const subject of published) connection.publish(subject);
    for (const subject of heard) connection.subscribe(subject, { callback() {} });
    await eventually(() =>
      assert.deepEqual(refused, [
        ...published.map((subject) => `publish ${subject}`),
        ...heard.map((subject) => `subscription ${subject}`),
      ]),
    );
  });

  it("keeps Postgres to TLS, and its superuser to itself", async () => {
    const password = generated("postgres-password");
    const at = `${running.postgres.address}:5432/fleetlog`;
    const refusal = (url) => query(url, "select 1").then(assert.fail, ({ message }) => message);
    assert.match(await refusal(`postgres://fleetlog:${password}@${at}`), /no encryption|SSL off/);
    assert.match(
      await refusal(`postgres://fleetlog:${password}@${at}?sslmode=verify-full`),
      /certificate/,
    );
    assert.match(
      await refusal(`postgres://postgres:${password}@${at}?sslmode=no-verify`),
      /authentication failed/,
    );
  });

  it("has needed no right that it lacks", () => {
    for (const service of serviceNames) {
      assert.doesNotMatch(running[service].output, /API server answered 40[13]|EROFS|EACCES/);
    }
  });

  it("keeps its secrets in an upgrade, and adds PodMonitoring once that API is served", async () => {
    const secrets = () =>
      cluster.kubectl("-n ops get secrets -l app.kubernetes.io/name=fleetlog -o jsonpath={..data}");
    const before = await secrets();
    await addCrd("podmonitorings");
    values = { ...values, monitors: { litellm: { enabled: true } } };
    await release("upgrade", chart);
    assert.equal(await secrets(), before);
    assert.deepEqual(
      (await cluster.kubectl("-n ops get podmonitorings -o jsonpath={..metadata.name}")).split(" "),
      [
        "fleetlog-a2a-gateway-monitoring",
        "fleetlog-credential-proxy-monitoring",
        "fleetlog-gateway-chat-monitoring",
        "fleetlog-gateway-monitoring",
        "fleetlog-monitoring",
        "litellm-monitoring",
      ],
    );
  });
});
