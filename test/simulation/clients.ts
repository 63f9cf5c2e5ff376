import { SharedContext } from "../../schemas/classes.ts";
import { Write } from "../../schemas/writes.ts";
import { append, claim, release, renew, set } from "../support/specification.ts";
import type { Fleet } from "./fleet.ts";

export const agents = ["apikey:a", "apikey:b", "apikey:c"];
export const className = "drills";

export const drills = SharedContext.parse({
  apiVersion: "kslate.dev/v1alpha1",
  kind: "SharedContext",
  metadata: { name: className },
  spec: {
    fields: {
      plan: { type: "string" },
      actions: { type: "append" },
      fix: { type: "task", lease: "1s" },
    },
    roles: {
      agent: { identities: agents, read: ["*"], write: ["plan", "actions"], claim: ["fix"] },
    },
    ttl: { after: "3s" },
  },
});

/** What the clients did and were told, by the world's time. */
export class History {
  /** Each write carries its request's mark as evidence. `answers` has one for each try. */
  readonly requests: { mark: string; writes: Write[]; answers; answeredAtMs?: number }[] = [];
  readonly reads: { record: string; askedAtMs: number; fields }[] = [];
  /** The ids of the chat messages that were acknowledged. */
  readonly messages: string[] = [];
}

/** Errors after which a request may be sent again; after the first two it may also have stood. */
export const doubts = ["OUTCOME_UNKNOWN", "NO_ANSWER"];
const outages = [...doubts, "LOG_UNAVAILABLE", "CLOCK_SKEW", "OVERLOADED", "CONNECTION_REFUSED"];

/** By record id and field. */
type Seen = Record<string, Record<string, { version: number; author: string }>>;

function nextWrites({ world }: Fleet, identity: string, id: string, seen: Seen) {
  const version = (field: string, of = id) => seen[of]?.[field]?.version ?? 0;
  const other = world.pick(Object.keys(seen)) ?? id;
  const planned = `plan@${version("plan")}`;
  const replan = set("plan", "restart", { expected_version: version("plan") });
  const act = (...based_on) => append("actions", "restarted", { based_on });
  const token = version("fix");
  const asHolder = [[renew("fix", token)], [release("fix", token)], [act(`fix@${token}`)]];
  return world.pick([
    [replan],
    [act(planned)],
    [act(planned), replan],
    [act(`${other}/plan@${version("plan", other)}`)],
    [append("actions", "looked")],
    ...(seen[id]?.fix?.author === identity ? [...asHolder, ...asHolder] : []),
    [claim("fix")],
    [claim("fix")],
  ]);
}

/** An agent reads a record, thinks, and writes on what it saw. */
export async function runAgent(fleet: Fleet, history: History, identity: string, untilMs: number) {
  const { world } = fleet;
  const caller = { identity, grants: [] };
  const seen: Seen = {};
  while (world.nowMs < untilMs) {
    // Attention moves on, so that records expire, and now and then comes back.
    const id = `r${world.random() < 0.1 ? 0 : Math.floor(world.nowMs / 2500)}`;
    const askedAtMs = world.nowMs;
    const read = await fleet.ask(({ records }) => records.get({ className, id }, caller));
    const fields = read.error === "NOT_FOUND" ? {} : read.value?.body.fields;
    if (fields) history.reads.push({ record: `${className}/${id}`, askedAtMs, fields });
    seen[id] = fields ?? seen[id];
    await world.sleep(world.between(0, 700));
    const mark = `request ${history.requests.length}`;
    const writes = nextWrites(fleet, identity, id, seen).map((write) =>
      Write.parse({ ...write, evidence: mark }),
    );
    const idempotencyKey = world.random() < 0.7 ? mark : undefined;
    const request = { className, id, writes, caller, origin: { actor: identity }, idempotencyKey };
    const answers = [];
    history.requests.push({ mark, writes, answers });
    // Without a key it is safe to try again only when the last try is known to have failed.
    const mayRetry = ({ error }) =>
      outages.includes(error) && (idempotencyKey || !doubts.includes(error));
    for (let tries = 0; tries < 4; tries++) {
      answers.push(await fleet.ask(({ records }) => records.write(request)));
      if (!mayRetry(answers.at(-1))) break;
      await world.sleep(100);
    }
  }
}

/** The platform brings a message until it is acknowledged, and sometimes again after that. */
async function deliver(fleet: Fleet, history: History, id: string, message): Promise<void> {
  const { world } = fleet;
  for (;;) {
    const { error } = await fleet.ask(({ conversations }) =>
      conversations.receive(id, { actor: "user:sre" }, message),
    );
    if (!error) history.messages.push(id);
    if (!error && !world.strikes("repeated input")) return;
    await world.sleep(300);
  }
}

export async function runChat(fleet: Fleet, history: History, untilMs: number): Promise<void> {
  const { world } = fleet;
  const deliveries = [];
  while (world.nowMs < untilMs) {
    const channel = world.pick(["ops", "payments"]);
    const text = world.pick(["why is it down?", "scale it up", "check the nodes", "stop"]);
    const address = { platform: "slack", channel };
    const message = { conversation: `slack:${channel}`, address, text, grants: [] };
    deliveries.push(deliver(fleet, history, `slack/${deliveries.length}`, message));
    await world.sleep(world.between(0, 2400));
  }
  await Promise.all(deliveries);
}
