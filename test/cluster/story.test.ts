import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { traceIdOf } from "../../services/runtime/tracing.ts";
import { Client } from "../../tools/client/index.ts";
import { Launched } from "../../tools/dev/launch.ts";
import { chatFile } from "../support/chat/gateway.ts";
import { Slack } from "../support/chat/slack.ts";
import { runCommand } from "../support/cli.ts";
import { traceCollector } from "../support/collector.ts";
import { eventually } from "../support/eventually.ts";
import { startGithub } from "../support/github/index.ts";
import { kubernetesPrograms, testCluster } from "../support/kubernetes.ts";
import { scriptedModel } from "../support/model.ts";
import { cleanup, scratchFolder } from "../support/servers.ts";

const path = "clusters/prod/shop/payments.yaml";
const branch = "platform-agent/schedule-payments";
const manifest = `apiVersion: apps/v1
kind: Deployment
metadata: { name: payments, namespace: shop }
spec:
  replicas: 2
  strategy: { type: Recreate }
  selector: { matchLabels: { app: payments } }
  template:
    metadata: { labels: { app: payments } }
    spec:
      nodeSelector: { pool: retired }
      containers: [{ name: app, image: r.example/payments:1 }]
`;

const capacity = { cpu: "8", memory: "8Gi", pods: "110" };
const node = {
  apiVersion: "v1",
  kind: "Node",
  metadata: { name: "node-1", labels: { pool: "general" } },
  status: { capacity, allocatable: capacity, conditions: [{ type: "Ready", status: "True" }] },
};

const platformAgents = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: {
    name: "platformagents.kubeagents.x-k8s.io",
    annotations: { "api-approved.kubernetes.io": "unapproved" },
  },
  spec: {
    group: "kubeagents.x-k8s.io",
    scope: "Namespaced",
    names: { kind: "PlatformAgent", plural: "platformagents" },
    versions: [
      {
        ...{ name: "v1alpha1", served: true, storage: true, subresources: { status: {} } },
        schema: {
          openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
        },
      },
    ],
  },
};

/** The model's part. What it says is made of what its tools returned. */
function script({ system, said, results, messages }) {
  const record = /It concerns the record (\S+)\./.exec(system)[1];
  const seen = results.map((text) => JSON.parse(text));
  const premise = (field) => seen[0].premises.filter((one) => one.startsWith(`${field}@`));
  const read = ["read_record", { record }];
  const pool = [
    "run_command",
    {
      argv: [
        "kubectl",
        "-n",
        "shop",
        "get",
        "deployment",
        "payments",
        "-o",
        "jsonpath={.spec.template.spec.nodeSelector.pool}",
      ],
    },
  ];
  const suggest = (from, to, rest = {}) => [
    "submit_suggestion",
    {
      branch,
      title: "fix(payments): use a pool that exists",
      files: [{ path, edits: [{ find: `pool: ${from}`, replace: `pool: ${to}` }] }],

      ...rest,
    },
  ];
  const turns = {
    "^Diagnose": [
      () => ({ calls: [read, pool] }),
      () => {
        const evidence = `the Deployment selects the pool ${seen[1].stdout}`;
        const writes = [
          { op: "append", field: "hypotheses", value: "Its node pool is gone.", evidence },
          { op: "set", field: "planned_action", value: "Move it to the spare pool.", evidence },
        ];
        return { calls: [["write_record", { record, based_on: premise("status"), writes }]] };
      },
      () => `payments wants the pool ${seen[1].stdout}, which has no nodes.`,
    ],
    "please fix": [
      () => ({ calls: [read] }),
      () => ({
        calls: [
          suggest("retired", "spare", {
            body: "The pool is gone.",
            record,
            based_on: premise("planned_action"),
          }),
        ],
      }),
      () => `Opened ${seen[1].url}`,
    ],
    "use the general pool": [
      () => ({ calls: [["read_repository", { paths: [path] }]] }),
      () => ({ calls: [suggest("spare", "general")] }),
      () => `Amended in ${seen[1].head}.`,
    ],
    "has merged": [() => ({ calls: [pool] }), () => `Applied: it selects ${seen[0].stdout}.`],
  };
  const [, steps] = Object.entries(turns).find(([pattern]) =>
    new RegExp(pattern).test(said.at(-1)),
  );
  return steps[messages.filter((message) => message.tool_calls).length]();
}

describe("from a failing workload to a merged fix", () => {
  const defer = cleanup();

  it("takes one incident, one thread and one pull request, and leaves one timeline and one trace", async () => {
    const cluster = await testCluster(defer);
    await cluster.startControllers();
    await cluster.kubectl("create -f -", {
      apiVersion: "v1",
      kind: "List",
      items: [node, platformAgents],
    });
    await cluster.kubectl("taint node node-1 node.kubernetes.io/not-ready-");
    await cluster.kubectl("create namespace shop");
    const github = await startGithub(defer, { "acme/infra": { [path]: manifest } });
    const [repo, slack, collector] = [
      github.repository(),
      await Slack.start(defer),
      await traceCollector(defer),
    ];
    const model = await scriptedModel(defer, script);
    const folder = await scratchFolder(defer);
    await writeFile(
      join(folder, "triage.yaml"),
      "gates: {failedSchedulingMinSpan: 2s}\nrecovery: {hold: 1s, gone: 1s}\nintervals: {probe: 500ms}",
    );
    const chat = await chatFile(defer, {
      users: { oncall: { slack: "U1", grants: ["exec", "suggest"] } },
      incidents: { platform: "slack", channel: "C1" },
    });
    const kubeconfig = await cluster.fleetlogAccess("prod");
    await cluster.kubectl("create role read -n shop --verb get --resource deployments");
    await cluster.kubectl(
      "create rolebinding read -n shop --role read --serviceaccount default:fleetlog",
    );
    const env = {
      ...github.env,
      ...slack.env,
      ...model.env,
      ...collector.env,
      FLEETLOG_KUBECTL: (await kubernetesPrograms())("kubectl"),
      FLEETLOG_AGENT_CHECK_SECONDS: "0",
    };
    const data = join(folder, "data");
    const flags = [
      "--data",
      data,
      "--port",
      "0",
      "--kubeconfig",
      kubeconfig,
      "--chat",
      chat,
      "--triage",
      join(folder, "triage.yaml"),
    ];
    const server = new Launched(["dev", ...flags], { env });
    defer(() => server.stop());
    const dev = await server.devFile(data);
    const fleetlog = async (...words) =>
      JSON.parse(
        (await runCommand("fleetlog", [...words, "--json"], { env: { FLEETLOG_DATA: data } }))
          .stdout,
      );
    const slackSays = (pattern) =>
      eventually(
        () =>
          slack.posts.find(({ text }) => pattern.test(text)) ??
          assert.fail(`${pattern} is not in ${slack.texts().join("\n")}\n${server.output}`),
        60_000,
      );
    const weComment = (pattern) =>
      eventually(
        () =>
          assert.match(
            repo
              .thread(1)
              .comments.filter(({ author }) => author === github.app.login)
              .map(({ body }) => body)
              .join("\n"),
            pattern,
          ),
        60_000,
      );

    await cluster.kubectl("apply -f -", manifest);
    const { thread } = await slackSays(/wants the pool retired, which has no nodes/);
    const [{ record }] = await fleetlog("sql", "select record from records");

    github.sendWebhooksTo(dev.url, dev.webhookSecret);
    slack.say("please fix it", { thread, mention: false });
    await slackSays(/^Opened http.*\/pull\/1$/);
    assert.match(repo.thread(1).body, /user:oncall/);

    const plan = {
      op: "set",
      field: "planned_action",
      value: "Move it to the general pool.",
      expected_version: 1,
      evidence: "the spare pool is gone too",
    };
    await new Client(dev.url, { token: dev.keys.diagnoser }).write(record, plan);
    await weComment(/planned_action/);

    repo.permit("reviewer", "write");
    repo.comment("reviewer", 1, "/agent use the general pool");
    await weComment(/Amended in [0-9a-f]{40}/);
    assert.equal(repo.read(branch, path), manifest.replace("retired", "general"));

    // The test is the reconciler, and is done before it lets the merge be heard of.
    await cluster.kubectl("apply -f -", repo.read(branch, path));
    repo.merge("reviewer", 1);
    await slackSays(/^Applied: it selects general\.$/);
    await slackSays(/^status@2 .*: resolved$/);

    assert.deepEqual(new Set(slack.posts.map((post) => post.thread)), new Set([thread]));
    assert.deepEqual(await fleetlog("sql", "select record, status from records"), [
      { record, status: "resolved" },
    ]);
    assert.deepEqual(await fleetlog("sql", "select state, asked_by, record from pull_requests"), [
      { state: "merged", asked_by: "user:oncall", record },
    ]);
    assert.equal(repo.thread(1).comments.length, 3);

    const { entries } = await fleetlog("timeline", record);
    const told = entries
      .map(({ kind, actor, summary }) => `${kind} ${actor} ${summary}`)
      .join("\n");
    const story = [
      "cluster .*FailedScheduling",
      "tool .*kubectl",
      "write fleetlog:agent .*planned_action",
      "chat user:oncall .*please fix it",
      "pull-request .*#1",
      "write apikey:diagnoser .*general pool",
      "github:reviewer",
      "pull-request .*[Mm]erged",
      "write .*resolved",
    ];
    assert.match(told, new RegExp(story.join("[^]*")));
    assert.deepEqual(
      entries.filter(({ kind }) => kind === "tool").map(({ summary }) => summary.split(":")[0]),
      [
        ...["read_record", "kubectl get", "write_record", "read_record", "submit_suggestion"],
        ...["read_repository", "submit_suggestion", "kubectl get"],
      ].map((call) => `${call} completed`),
    );

    const spans = [
      "effect incidents",
      "receive slack",
      "invoke_agent",
      "chat scripted",
      "tools/call run_command",
      "tools/call submit_suggestion",
      "effect replies-slack",
      "effect merge-checks",
    ];
    await eventually(() => {
      const traced = collector.spans.filter(({ name }) => spans.includes(name));
      assert.deepEqual(new Set(traced.map(({ name }) => name)), new Set(spans));
      assert.deepEqual(
        traced.filter(({ traceId }) => traceId !== traceIdOf(record)).map(({ name }) => name),
        [],
      );
      assert.equal(traced.filter(({ name }) => name === "invoke_agent").length, 4);
    });

    const usage = {
      ...{
        toolExecutionsTotal: 2,
        eventsIngestedTotal: 1,
        remediationsProposedTotal: 1,
        remediationsMergedTotal: 1,
      },
      ...{
        chatMessagesInboundTotal: 1,
        sessionsTotal: 1,
        clustersRegistered: 1,
        clustersMonitored: 1,
      },
    };
    assert.deepEqual(await fleetlog("usage"), usage);
    await fleetlog("rebuild");
    await cluster.kubectl("create -f -", {
      apiVersion: "kubeagents.x-k8s.io/v1alpha1",
      kind: "PlatformAgent",
      metadata: { name: "main", namespace: "shop" },
    });
    const publisher = new Launched(["serve", "usage", "--port", "0"], {
      env: {
        NATS_URL: dev.natsUrl,
        FLEETLOG_SERVICE_URL: dev.url,
        FLEETLOG_PLATFORM_AGENT: "shop/main",
        FLEETLOG_KUBECONFIG: await cluster.kubeconfig("owner", cluster.tokens.admin),
      },
    });
    defer(() => publisher.stop());
    await eventually(async () =>
      assert.deepEqual(
        JSON.parse(await cluster.kubectl("-n shop get platformagent main -o json")).status,
        { usage },
      ),
    );
  });
});
