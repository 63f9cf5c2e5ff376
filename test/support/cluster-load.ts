import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "./eventually.ts";
import { append, set } from "./specification.ts";
import { deliver, request } from "./stack.ts";

const pauseMs = 100;
const maxAttempts = 100_000;

/**
 * Two writers for each kind of input, one at each replica. `acknowledged` has what each kind was
 * told is stored.
 */
export function startLoad(cluster, writerKey) {
  const acknowledged = { plans: [], actions: [], webhooks: [], alerts: [], messages: [] };
  const refused = new Set();
  const post = (url, token, path, body) => request(url, token, "POST", path, body);
  const write = (url, body) => post(url, writerKey, "/v1/records/plans/shared/writes", body);
  async function planVersion(url) {
    const { body } = await request(url, writerKey, "GET", "/v1/records/plans/shared");
    return body.fields.plan.version;
  }
  const alert = (name) => ({
    version: "4",
    alerts: [
      {
        status: "firing",
        labels: { alertname: name, cluster: "one", severity: "info" },
        startsAt: new Date().toISOString(),
        fingerprint: name,
      },
    ],
  });
  // Each of these two waits between its read and its write, so that many of its writes are stale.
  const stalely = (make) => async (url, id) => {
    const version = await planVersion(url);
    await sleep(Math.random() * pauseMs);
    return write(url, make(id, version));
  };
  const kinds = {
    plans: ["records", stalely((id, version) => set("plan", id, { expected_version: version }))],
    actions: [
      "records",
      stalely((id, version) => append("actions", id, { based_on: [`plan@${version}`] })),
    ],
    webhooks: [
      "github",
      (url, id) => deliver(url, "ping", {}, { id, secret: cluster.webhookSecret }),
    ],
    alerts: [
      "watcher",
      (url, id) => post(url, cluster.adminKey, "/webhooks/alertmanager", alert(id)),
    ],
    messages: [
      "gateway",
      (url, id) => post(url, cluster.adminKey, `/v1/chat/${id}/messages`, { id, text: id }),
    ],
  };
  let attempts = 0;
  let stopped = false;
  async function run(writer, send) {
    while (!stopped && attempts < maxAttempts) {
      const [id, sentMs] = [`${writer.kind}-${++attempts}`, performance.now()];
      const answer = await send(writer.replica.url, id).catch(() => undefined);
      if (answer?.status === 200) {
        acknowledged[writer.kind].push(id);
        writer.taken.push({ sentMs, answeredMs: performance.now() });
      } else if (answer) refused.add(answer.body.error);
      await sleep(pauseMs);
    }
  }
  const writers = Object.entries(kinds).flatMap(([kind, [service, send]]) =>
    cluster.replicas
      .filter((replica) => replica.service === service)
      .map((replica) => {
        const writer = { kind, replica, taken: [] };
        return Object.assign(writer, { running: run(writer, send) });
      }),
  );
  return {
    acknowledged,
    refused,
    /** How long from now until each writer, but those of `down`, has had a new write taken. */
    async secondsUntilTaken(down?) {
      const nowMs = performance.now();
      const waits = writers
        .filter(({ replica }) => replica !== down)
        .map(({ kind, taken }) =>
          eventually(() => {
            const next = taken.find(({ sentMs }) => sentMs >= nowMs);
            if (!next) throw new Error(`no ${kind} are taken`);
            return (next.answeredMs - nowMs) / 1000;
          }, 60_000),
        );
      return Math.max(...(await Promise.all(waits)));
    },
    async stop() {
      stopped = true;
      await Promise.all(writers.map(({ running }) => running));
    },
  };
}
