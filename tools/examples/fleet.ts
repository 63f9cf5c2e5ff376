import { createInterface } from "node:readline";
import { connection } from "../cli/program.ts";
import { Client, run, type Write } from "../client/index.ts";
import { communicator, detector, diagnoser, remediator } from "./agents.ts";

// Runs one copy of one agent: node dist/tools/examples/fleet.js ROLE

const agents = { detector, diagnoser, remediator, communicator };
const roles = Object.keys(agents) as (keyof typeof agents)[];
const role = roles.find((name) => name === process.argv[2]);
if (!role) throw new Error(`name the agent to run: ${roles.join(", ")}`);

const { url, token } = connection({ as: process.env.FLEETLOG_URL ? undefined : role });
const client = new Client(url, { token });

/** The detector's alerts are lines of standard input: `ID SYMPTOM`, or `ID recovered`. */
async function report(line: string): Promise<void> {
  const [id, ...words] = line.trim().split(" ");
  const record = `incidents/${id}`;
  const writes: Write[] = [{ op: "append", field: "symptoms", entry: words.join(" ") }];
  const known = await client.get(record).catch(() => undefined);
  if (!known) writes.push({ op: "set", field: "status", value: "open" });
  await client.writeAll(record, writes);
}

async function takeAlerts(): Promise<void> {
  for await (const line of createInterface(process.stdin)) await report(line).catch(console.error);
}

if (role === "detector") void takeAlerts();

await run(agents[role], client, {
  className: "incidents",
  filters: { status: "open" },
  concurrency: 4,
  ...(role === "remediator" && { claimField: "remediation", leaseSeconds: 3 }),
});
process.exit();
