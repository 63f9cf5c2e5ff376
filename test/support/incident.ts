import assert from "node:assert/strict";
import { appendMessage, taskIdOf } from "../../services/runtime/tasks.ts";
import { eventInput } from "../../services/watcher/inputs.ts";
import { Appender } from "../../streams/index.ts";
import { podEvent } from "../../tools/bench/replaying-server.ts";
import { collect } from "../../tools/cli/output.ts";
import { chatFile, startWorker } from "./chat/gateway.ts";
import { eventually } from "./eventually.ts";
import { append, checkpoint, claim, plan, release, set } from "./specification.ts";
import { allServices, deliver, startStack } from "./stack.ts";

export async function startFleet(defer, env = {}) {
  const chat = await chatFile(defer, { executor: { bus: "worker" } });
  return startStack(defer, { services: allServices, env: { FLEETLOG_CHAT: chat, ...env } });
}

function appendTo(stack, stream, subject, input) {
  return new Appender(stack.host.runtime.log, stream).append(subject, { source: "test", ...input });
}

export function clusterEvent(stack, pod, reason, message, rest = {}) {
  const raw = podEvent(pod, reason, message, rest);
  raw.metadata.resourceVersion = String(raw.count);
  return appendTo(stack, "CLUSTER", "cluster.prod.events", eventInput("prod", raw));
}

function pullRequest(number, title, state) {
  const now = new Date().toISOString();
  const merged_at = state === "merged" ? now : null;
  return {
    ...{ number, title, state, node_id: `PR_${number}`, body: "", labels: [], draft: false },
    ...{ url: `https://github.com/acme/infra/pull/${number}`, branch: `b${number}`, base: "main" },
    ...{ author: { login: "carol", bot: false }, revision: "a".repeat(40), fork: false },
    ...{ created_at: now, updated_at: now, closed_at: merged_at, merged_at, merge_revision: null },
  };
}

function merge(stack, number, title, path) {
  const id = `merge:acme/infra#${number}`;
  return appendTo(stack, "GITHUB", "github.acme.infra.merge", {
    ...{ id, type: "fleetlog.github.polled.v1", actor: "github:carol" },
    data: {
      ...{ kind: "merge", id, repository: "acme/infra", number, complete: true, merged_by: null },
      proposal: pullRequest(number, title, "merged"),
      files: [{ path, status: "modified" }],
    },
  });
}

async function leadUp(stack) {
  await merge(stack, 7, "Lower the memory limit", "shop/payments/deployment.yaml");
  await merge(stack, 8, "Another service", "shop/paymentsx/deployment.yaml");
  await deliver(stack.url, "push", {
    ref: "refs/heads/main",
    repository: { full_name: "acme/charts", default_branch: "main" },
    sender: { login: "dave" },
    head_commit: { message: "Bump the chart" },
    commits: [{ added: [], modified: ["values/payments.yaml", "README.md"], removed: [] }],
    // So that it goes to the object store.
    padding: "x ".repeat(300_000),
  });
  await clusterEvent(stack, "shop/payments", "ScalingReplicaSet", "Scaled up to 3", {
    type: "Normal",
    involvedObject: { kind: "Deployment", namespace: "shop", name: "payments", uid: "d1" },
    source: { component: "deployment-controller" },
  });
  await clusterEvent(stack, "shop/payments-0", "Unhealthy", "Readiness probe failed");
  await clusterEvent(stack, "staging/payments-0", "Unhealthy", "Another namespace");
}

/** A person asks in chat, and the executor runs a command and opens a pull request. */
async function askForFix(stack, defer, record) {
  const worker = startWorker(defer, stack.nats.url);
  const correlationid = taskIdOf("m1");
  const address = { platform: "github", channel: "acme/infra" };
  const message = { conversation: "c1", address, text: "Raise the limit", grants: [], record };
  const appender = new Appender(stack.host.runtime.log, "CHAT");
  await appendMessage(appender, "m1", { actor: "user:alice" }, message);
  const job = await worker.next();
  const origin = { actor: "apikey:worker", onbehalfof: "user:alice", correlationid };
  const call = (id, data, rest) =>
    appendTo(stack, "AUDIT", "audit.broker", {
      ...{ id, type: "fleetlog.trail.recorded.v1", ...origin, ...rest },
      data: { event_type: "tool_execution_audit", tool: "kubectl", request_id: "r", ...data },
    });
  await call("get", { subcommand: "get", status: "started" });
  await call(
    "got",
    { subcommand: "get", status: "completed", exit_code: 0 },
    { causationid: "get" },
  );
  const blocked = { subcommand: "delete", status: "blocked", rule: "read-only" };
  await call("delete", blocked, { outcome: "SECURITY_POLICY_BLOCKED" });
  await appendTo(stack, "AUDIT", "audit.broker", {
    ...{ id: "proposed:acme/infra#9", type: "fleetlog.vcs.proposed.v1", ...origin, record },
    data: { repository: "acme/infra", proposal: pullRequest(9, "Raise the limit", "open") },
  });
  job.finish("Opened acme/infra#9");
  await eventually(async () =>
    assert.deepEqual(await stack.rows("select state from tasks"), [{ state: "completed" }]),
  );
  await merge(stack, 9, "Raise the limit", "limits.yaml");
}

/** One incident, with something of every kind in it. Gives its record. */
export async function playIncident(stack, defer) {
  await stack.addIncidents();
  await leadUp(stack);
  await clusterEvent(stack, "shop/payments-0", "OOMKilled", "out of memory");
  const record = await eventually(
    async () => (await collect(stack.admin.list("incidents")))[0].record,
  );
  await clusterEvent(stack, "shop/payments-0", "OOMKilled", "out of memory", { count: 2 });
  const write = (name, body) => stack.write(name, record, body);
  await write("diagnoser", append("hypotheses", "a leak", { based_on: ["symptoms@1"] }));
  await write("diagnoser", plan("restart"));
  await write("remediator", claim("remediation"));
  await write("diagnoser", append("hypotheses", "the limit", { based_on: ["symptoms@1"] }));
  await write("diagnoser", plan("raise the limit", 1));
  await write(
    "remediator",
    append("actions_taken", "restarted", { based_on: ["planned_action@1"] }),
  );
  await askForFix(stack, defer, record);
  await write("remediator", append("actions_taken", "raised", { based_on: ["planned_action@2"] }));
  await write("remediator", checkpoint({ progress: "done" }));
  await write("remediator", release("remediation", 1));
  await write("detector", set("status", "resolved", { expected_version: 1 }));
  await eventually(async () => {
    const ended = await stack.rows("select from events where type = 'fleetlog.incident.ended.v1'");
    assert.equal(ended.length, 1);
  });
  return record;
}
