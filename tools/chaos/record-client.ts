import { setTimeout as sleep } from "node:timers/promises";
import type { RecordView } from "../../schemas/record-views.ts";
import type { Write, Written } from "../../schemas/writes.ts";
import { ApiError, Client } from "../client/index.ts";
import type { Dice } from "./dice.ts";
import type { Operation } from "./history.ts";

const patienceMs = 5000;
const leaseSeconds = 2;

export const className = "chaos";
export const records = ["a", "b", "c"].map((id) => `${className}/${id}`);
export const recordClass = {
  apiVersion: "kslate.dev/v1alpha1",
  kind: "SharedContext",
  metadata: { name: className },
  spec: {
    fields: {
      plan: { type: "string" },
      action: { type: "string", mode: "soft" },
      job: { type: "task", lease: `${leaseSeconds}s` },
    },
    roles: { agent: { identities: ["apikey:agent-*"], read: ["*"], write: ["*"], claim: ["*"] } },
  },
};

type Answer = Pick<Operation, "outcome" | "error" | "version" | "saw" | "plan">;
type FieldWrite = Extract<Write, { op: Operation["op"] }>;

function failureOf(error: unknown, field = ""): Answer {
  if (!(error instanceof ApiError)) throw error;
  const unknown = ["UNREACHABLE", "OUTCOME_UNKNOWN", "INTERNAL"].includes(error.code);
  const saw = Object.fromEntries(error.moved.map((one) => [one.field, one.current_version]));
  if ("current_version" in error.body) saw[field] = Number(error.body.current_version);
  return { outcome: unknown ? "unknown" : "refused", error: error.code, saw };
}

/** One agent. It asks any replica, and often acts on what it read a while ago. */
export class RecordClient {
  readonly #replicas: Client[];
  #requests = 0;

  constructor(
    private readonly name: string,
    token: string,
    urls: string[],
    private readonly dice: Dice,
    private readonly history: Operation[],
  ) {
    this.#replicas = urls.map((url) => new Client(url, { token, retryForMs: 0 }));
  }

  async turn(): Promise<void> {
    const record = this.dice.pick(records);
    const { saw = {} } = await this.#read(record);
    await sleep(this.dice.between(0, 100));
    const plan = saw.plan ?? 0;
    await this.dice.pick<() => Promise<unknown>>([
      () => this.#write(record, { op: "set", field: "plan", value: "", expected_version: plan }),
      () => this.#act(record, `plan@${plan}`),
      () => this.#work(record),
    ])();
  }

  #act(record: string, premise: string) {
    return this.#write(record, { op: "set", field: "action", value: "", based_on: [premise] });
  }

  /** Now and then it outstays its lease. */
  async #work(record: string): Promise<void> {
    const { version } = await this.#write(record, { op: "claim", field: "job" });
    if (version === undefined) return;
    const held = { field: "job", expected_version: version };
    await this.#write(record, { op: "renew", ...held });
    await sleep(this.dice.between(0, 10) < 1 ? leaseSeconds * 1000 : 50);
    await this.#act(record, `job@${version}`);
    await this.#write(record, { op: "release", ...held });
  }

  #read(record: string): Promise<Answer> {
    return this.#recorded(record, "read", async () => {
      const call = { path: `/v1/records/${record}`, timeoutMs: patienceMs };
      const { fields } = await this.dice.pick(this.#replicas).call<RecordView>(call);
      const versions = Object.entries(fields).map(([name, { version }]) => [name, version]);
      return { outcome: "ok", saw: Object.fromEntries(versions), plan: fields.plan?.value };
    });
  }

  /** Half of the writes have an idempotency key, and are repeated elsewhere while in doubt. */
  #write(record: string, write: FieldWrite): Promise<Answer> {
    const repeats = this.dice.pick([0, 2]);
    return this.#recorded(record, write.op, async (id) => {
      const call = {
        method: "POST" as const,
        path: `/v1/records/${record}/writes`,
        body: { ...write, evidence: id, ...("value" in write && { value: id }) },
        headers: { "idempotency-key": repeats > 0 ? id : undefined },
        timeoutMs: patienceMs,
      };
      const attempt = () =>
        this.dice
          .pick(this.#replicas)
          .call<Written>(call)
          .then(
            ({ version }): Answer => ({ outcome: "ok", version }),
            (error) => failureOf(error, write.field),
          );
      let answer = await attempt();
      for (let left = repeats; left > 0 && answer.outcome === "unknown"; left--) {
        const again = await attempt();
        // A refusal of the repeat does not rule out that the first is still on its way.
        if (again.outcome === "ok") answer = again;
      }
      return answer;
    });
  }

  async #recorded(record: string, op: Operation["op"], send: (id: string) => Promise<Answer>) {
    const [id, startMs] = [`${this.name}-${++this.#requests}`, performance.now()];
    const answer = await send(id).catch(failureOf);
    this.history.push({ id, record, op, startMs, endMs: performance.now(), ...answer });
    return answer;
  }
}
