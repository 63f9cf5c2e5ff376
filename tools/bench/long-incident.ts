import type { Write } from "../../schemas/writes.ts";
import { ApiError, type Client } from "../client/client.ts";

const batch = 49;

/** Rounds of 100 events by three agents: symptoms, a hypothesis on each, a plan and a refusal. */
export async function playLongIncident(
  as: (agent: "detector" | "diagnoser" | "remediator") => Client,
  record: string,
  events: number,
): Promise<void> {
  for (let round = 0; round < events / 100; round++) {
    const numbers = Array.from({ length: batch }, (_, index) => round * batch + index + 1);
    const last = (round + 1) * batch;
    const symptoms = numbers.map(
      (n): Write => ({ op: "append", field: "symptoms", entry: `shard ${n} is timing out` }),
    );
    const hypotheses = numbers.map((n): Write => {
      const entry = `the disk under shard ${n} is full`;
      return { op: "append", field: "hypotheses", entry, based_on: [`symptoms@${last}`] };
    });
    const plan: Write = {
      op: "set",
      field: "planned_action",
      value: `drain up to shard ${last}`,
      expected_version: round,
      evidence: `hypotheses@${last}`,
    };
    await as("detector").writeAll(record, symptoms);
    await as("diagnoser").writeAll(record, [...hypotheses, plan]);
    const based_on = [`planned_action@${round}`];
    await as("remediator")
      .write(record, { op: "append", field: "actions_taken", entry: "drained", based_on })
      .catch((error) => {
        if (!(error instanceof ApiError && error.code === "STALE_PREMISE")) throw error;
      });
  }
}
