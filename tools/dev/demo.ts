import { ApiError, Client } from "../client/client.ts";
import type { DevFile, DevKeyName } from "./dev-file.ts";

const firstIncident = 4471;

/** Four agents work one incident through the API, and one of them acts on a replaced plan. */
export async function playDemo(
  { url, keys }: DevFile,
  say: (text: string) => void,
): Promise<string> {
  const record = await unusedRecord(new Client(url, { token: keys.operator }));
  const agent = (name: DevKeyName) => {
    const client = new Client(url, { token: keys[name] });
    return (write: Parameters<Client["write"]>[1]) => client.write(record, write);
  };
  const detector = agent("detector");
  const diagnoser = agent("diagnoser");
  const remediator = agent("remediator");
  const communicator = agent("communicator");
  const restart = "restart payments-api pods";
  const failOver = "fail over payments-db to replica 2";
  let number = 0;
  const step = (text: string) => say(`${String(++number).padStart(2)}. ${text}`);
  say(`Playing ${record}\n`);

  await detector({ op: "append", field: "symptoms", entry: "payments-api 5xx rate at 12%" });
  await detector({ op: "set", field: "status", value: "open", expected_version: 0 });
  step("detector      reports a symptom and opens the incident");

  await diagnoser({
    op: "append",
    field: "hypotheses",
    entry: "payments-api pods have leaked their connections",
    based_on: ["symptoms@1"],
  });
  await diagnoser({
    op: "set",
    field: "planned_action",
    value: restart,
    based_on: ["hypotheses@1"],
    evidence: "hypotheses@1",
  });
  step(`diagnoser     plans v1: ${restart}`);

  const claim = await remediator({ op: "claim", field: "remediation" });
  step(`remediator    claims the remediation for ${claim.lease_seconds} s and starts on plan v1`);

  await detector({ op: "append", field: "symptoms", entry: "replica lag on payments-db" });
  step("detector      reports replica lag on payments-db");

  await diagnoser({
    op: "append",
    field: "hypotheses",
    entry: "the payments-db primary is degraded",
    based_on: ["symptoms@2"],
  });
  await diagnoser({
    op: "set",
    field: "planned_action",
    value: failOver,
    expected_version: 1,
    based_on: ["hypotheses@2"],
    evidence: "hypotheses@2",
  });
  step(`diagnoser     plans v2: ${failOver}`);

  const act = (plan: unknown, version = 0) =>
    remediator({
      op: "append",
      field: "actions_taken",
      entry: `executed: ${plan}`,
      based_on: [`planned_action@${version}`],
    });
  const refusal = await act(restart, 1).catch((error) => error);
  if (!(refusal instanceof ApiError))
    throw new Error("an action on a replaced plan was not refused");
  step(`remediator    records its action on plan v1, and is refused with ${refusal.status}:`);
  say(`\n${JSON.stringify(refusal.body, null, 2)}\n`);

  const plan = (await new Client(url, { token: keys.remediator }).get(record)).fields
    .planned_action;
  await act(plan?.value, plan?.version);
  step(`remediator    reads plan v${plan?.version}, carries it out and records that`);

  await remediator({
    op: "checkpoint",
    sections: { progress: "failover done; awaiting rollout verification" },
  });
  await remediator({ op: "release", field: "remediation", expected_version: claim.version });
  step("remediator    saves a checkpoint and releases its claim");

  await communicator({
    op: "append",
    field: "customer_updates",
    entry: "Payments are recovering after a database failover.",
    based_on: ["actions_taken@1"],
  });
  step("communicator  updates customers");

  await detector({ op: "set", field: "status", value: "resolved", expected_version: 1 });
  step("detector      resolves the incident, which the checkpoint allows");
  return record;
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
