import { ApiError, Client } from "../client/client.ts";
import { DemoWorld } from "./demo-world.ts";
import type { DevFile, DevKeyName } from "./dev-file.ts";

const firstIncident = 4471;
const restart = "restart payments-api pods";
const failOver = "fail over payments-db to replica 2";

interface Stage {
  record: string;
  world: DemoWorld;
  as(name: DevKeyName): Client;
  write(name: DevKeyName, write: Parameters<Client["write"]>[1]): ReturnType<Client["write"]>;
  step(who: DevKeyName, text: string): void;
  say(text: string): void;
}

/** Four agents work one incident through the API, and one of them acts on a replaced plan. */
export async function playDemo(
  file: DevFile,
  say: (text: string) => void,
  signal: AbortSignal,
): Promise<string> {
  const as = (name: DevKeyName) => new Client(file.url, { token: file.keys[name] });
  const record = await unusedRecord(as("operator"));
  const world = await DemoWorld.open(file, signal);
  let number = 0;
  const stage: Stage = {
    ...{ record, world, as, say },
    write: (name, write) => as(name).write(record, write),
    step: (who, text) => say(`${String(++number).padStart(2)}. ${who.padEnd(13)} ${text}`),
  };
  say(`Playing ${record}\n`);
  try {
    await open(stage);
    const claim = await planAndClaim(stage);
    await replacePlan(stage);
    await actTwice(stage);
    await close(stage, claim);
  } finally {
    await world.close();
  }
  return record;
}

async function open({ world, write, step }: Stage): Promise<void> {
  await world.sight({
    object: "Deployment/payments-api",
    type: "Normal",
    component: "deployment-controller",
    reason: "ScalingReplicaSet",
    message: "Scaled up replica set payments-api-7d9c6b5f48 to 6",
  });
  const evidence = await world.sight({
    object: "Pod/payments-api-7d9c6b5f48-x2kqp",
    reason: "Unhealthy",
    message: "Readiness probe failed: HTTP probe failed with statuscode: 503",
  });
  const entry = "payments-api 5xx rate at 12%";
  await write("detector", { op: "append", field: "symptoms", entry, evidence });
  await write("detector", { op: "set", field: "status", value: "open", expected_version: 0 });
  await write("detector", { op: "set", field: "affected_service", value: "payments-api" });
  step("detector", "reports a symptom and opens the incident");
}

/** The diagnoser's answer to the symptom of the same number. */
async function plan({ write, step }: Stage, version: number, hypothesis: string, value: string) {
  const based_on = [`symptoms@${version}`];
  await write("diagnoser", { op: "append", field: "hypotheses", entry: hypothesis, based_on });
  await write("diagnoser", {
    op: "set",
    field: "planned_action",
    value,
    expected_version: version - 1,
    based_on: [`hypotheses@${version}`],
    evidence: `hypotheses@${version}`,
  });
  step("diagnoser", `plans v${version}: ${value}`);
}

async function planAndClaim(stage: Stage): Promise<number> {
  await plan(stage, 1, "payments-api pods have leaked their connections", restart);
  const claim = await stage.write("remediator", { op: "claim", field: "remediation" });
  stage.step(
    "remediator",
    `claims the remediation for ${claim.lease_seconds} s and starts on plan v1`,
  );
  return claim.version;
}

async function replacePlan(stage: Stage): Promise<void> {
  const evidence = await stage.world.sight({
    object: "Pod/payments-db-0",
    reason: "Unhealthy",
    message: "Readiness probe failed: replication is 94 s behind",
  });
  const entry = "replica lag on payments-db";
  await stage.write("detector", { op: "append", field: "symptoms", entry, evidence });
  stage.step("detector", `reports ${entry}`);
  await plan(stage, 2, "the payments-db primary is degraded", failOver);
}

async function actTwice({ record, as, write, step, say }: Stage): Promise<void> {
  const act = (plan: unknown, version = 0) =>
    write("remediator", {
      op: "append",
      field: "actions_taken",
      entry: `executed: ${plan}`,
      based_on: [`planned_action@${version}`],
    });
  const refusal = await act(restart, 1).catch((error) => error);
  if (!(refusal instanceof ApiError))
    throw new Error("an action on a replaced plan was not refused");
  step("remediator", `records its action on plan v1, and is refused with ${refusal.status}:`);
  say(`\n${JSON.stringify(refusal.body, null, 2)}\n`);

  const plan = (await as("remediator").get(record)).fields.planned_action;
  await act(plan?.value, plan?.version);
  step("remediator", `reads plan v${plan?.version}, carries it out and records that`);
}

async function close({ record, world, write, step }: Stage, claim: number): Promise<void> {
  const sections = { progress: "failover done; awaiting rollout verification" };
  await write("remediator", { op: "checkpoint", sections });
  await write("remediator", { op: "release", field: "remediation", expected_version: claim });
  step("remediator", "saves a checkpoint and releases its claim");

  await world.ask(record, `show ${record}`);
  await write("communicator", {
    op: "append",
    field: "customer_updates",
    entry: "Payments are recovering after a database failover.",
    based_on: ["actions_taken@1"],
  });
  step("communicator", "updates customers");

  await write("detector", { op: "set", field: "status", value: "resolved", expected_version: 1 });
  step("detector", "resolves the incident, which the checkpoint allows");
}

/** Each run plays a new incident, because nothing in the log can be undone. */
async function unusedRecord(client: Client): Promise<string> {
  for (let number = firstIncident; ; number++) {
    const record = `incidents/inc-${number}`;
    const found = await client.get(record).catch((error) => error);
    if (found instanceof ApiError && found.code === "NOT_FOUND") return record;
    if (found instanceof ApiError && found.code !== "RECORD_ARCHIVED") throw found;
  }
}
