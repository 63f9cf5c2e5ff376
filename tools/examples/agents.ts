import { setTimeout as sleep } from "node:timers/promises";
import { Agent } from "../client/index.ts";

// The four agents of an incident. None calls another: each wakes when what it reads changes.

export const recovered = "recovered";

/** Resolves the incident once it has recovered and customers have been told. */
export const detector = new Agent({
  reads: ["symptoms", "customer_updates"],
  writes: ["status"],
  decide({ symptoms, customer_updates }) {
    const over = symptoms?.entries?.at(-1)?.value === recovered && customer_updates?.version;
    return over ? [{ op: "set", field: "status", value: "resolved" }] : [];
  },
});

/** Changes the plan whenever a symptom points to another cause. */
export const diagnoser = new Agent({
  reads: ["symptoms"],
  writes: ["hypotheses", "planned_action"],
  decide({ symptoms, hypotheses, planned_action }) {
    const symptom = symptoms?.entries?.findLast(({ value }) => value !== recovered)?.value;
    const plan = `mitigate ${symptom}`;
    if (symptom === undefined || planned_action?.value === plan) return [];
    const evidence = `hypotheses@${(hypotheses?.version ?? 0) + 1}`;
    return [
      { op: "append", field: "hypotheses", entry: `the cause is behind: ${symptom}` },
      { op: "set", field: "planned_action", value: plan, evidence },
    ];
  },
});

export const remediator = new Agent({
  reads: ["planned_action"],
  writes: ["actions_taken"],
  async decide({ planned_action }, { key, signal }) {
    // In place of real work, which would take `key` to be idempotent and `signal` to stop early.
    await sleep(100, undefined, { signal });
    return [
      {
        op: "append",
        field: "actions_taken",
        entry: `executed: ${planned_action?.value}`,
        evidence: `job ${key}`,
      },
      { op: "checkpoint", sections: { progress: `carried out plan v${planned_action?.version}` } },
    ];
  },
});

export const communicator = new Agent({
  reads: ["actions_taken"],
  writes: ["customer_updates"],
  decide: ({ actions_taken }) => [
    {
      op: "append",
      field: "customer_updates",
      entry: `We have acted; ${actions_taken?.entries?.at(-1)?.value}`,
    },
  ],
});
