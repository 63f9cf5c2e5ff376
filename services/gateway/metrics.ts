import { Counter, Gauge, type Registry } from "prom-client";
import { countedAs, type GatewayFact, taskEnded } from "../../schemas/chat.ts";
import { countOf, type GatewayState } from "./state.ts";

const prefix = "kubeagents_a2a_gateway_";

/** Facts are counted by the replica that committed them, so the replicas' series add up. */
export class GatewayMetrics {
  readonly #series;
  readonly up: Gauge;

  constructor(registry: Registry, state: () => GatewayState) {
    const registers = [registry];
    const counter = (name: string, help: string, ...labelNames: string[]) =>
      new Counter({ name: `${name}_total`, help, labelNames, registers });
    this.#series = {
      inbound: counter(
        `${prefix}messages_inbound`,
        "Chat messages taken as a turn, strangers' too.",
        "platform",
      ),
      sessions: counter(`${prefix}sessions`, "Conversations opened by a chat message.", "platform"),
      terminals: counter(
        `${prefix}task_terminals`,
        "Tasks that ended, and on whose word.",
        "state",
        "source",
      ),
      received: counter(`${prefix}gchat_events_received`, "Google Chat events pulled."),
      pulls: counter(`${prefix}gchat_pulls`, "Pulls from Pub/Sub.", "outcome"),
      structured: counter(
        `${prefix}chat_messages`,
        "Structured messages, by how they were shown.",
        "outcome",
      ),
      // Usage adds these to the gateway's, so they count only what those leave out.
      apiInbound: counter("kubeagents_chat_messages_inbound", "A2A messages.", "platform"),
      apiSessions: counter("kubeagents_chat_sessions", "A2A contexts.", "platform"),
      failures: counter(
        "fleetlog_chat_delivery_failures",
        "Posts and reactions that a platform did not take.",
        "platform",
      ),
    };
    counter(
      `${prefix}notify_marks_dropped`,
      "Always 0: every reaction belongs to a task, which knows its message.",
    );
    new Gauge({
      name: "fleetlog_tasks",
      help: "Tasks that have not ended. Replicas report the same figures.",
      labelNames: ["state"],
      registers,
      collect() {
        for (const name of ["waiting", "held", "running"] as const)
          this.set({ state: name }, countOf(state(), name));
      },
    });
    new Gauge({
      name: "fleetlog_executor_paused",
      help: "1 while the executor is paused.",
      registers,
      collect() {
        this.set(Number(state().paused.get("executor") !== undefined));
      },
    });
    this.up = new Gauge({
      name: "fleetlog_chat_platform_up",
      help: "1 while listening to the platform.",
      labelNames: ["platform"],
      registers,
    });
  }

  committed(facts: GatewayFact[]): void {
    const series = this.#series;
    for (const fact of facts) {
      if (fact.type === taskEnded)
        series.terminals.inc({ state: fact.data.state, source: fact.data.source });
      const { kind, platform } = countedAs(fact) ?? {};
      if (!platform) continue;
      const opens = kind === "session";
      if (platform === "a2a")
        (opens ? series.apiSessions : series.apiInbound).inc({ platform: "api" });
      else (opens ? series.sessions : series.inbound).inc({ platform });
    }
  }

  notTaken(): void {
    this.#series.terminals.inc({ state: "failed", source: "gateway" });
  }

  pulled(outcome: string, events: number): void {
    this.#series.pulls.inc({ outcome });
    this.#series.received.inc(events);
  }

  structured(outcome: "rendered" | "text_only" | "refused" | "invalid"): void {
    this.#series.structured.inc({ outcome });
  }

  deliveryFailed(platform: string): void {
    this.#series.failures.inc({ platform });
  }
}
