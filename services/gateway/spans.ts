import { type ChatMessage, type GatewayFact, taskEnded } from "../../schemas/chat.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { principalOf } from "../runtime/pseudonyms.ts";
import type { Tracer } from "../runtime/tracing.ts";
import { contextOf } from "./messages.ts";
import type { GatewayState } from "./state.ts";

/** Where a message's trace starts, and the task that follows from it. */
export class GatewaySpans {
  constructor(
    private readonly tracer: Tracer,
    private readonly salt: string,
  ) {}

  receiving(state: GatewayState, { actor, traceparent: parent }: Origin, message: ChatMessage) {
    const conversation = state.aliases.get(message.conversation) ?? message.conversation;
    const { platform, channel, thread } = message.address;
    const record = state.sessions.get(conversation)?.record;
    const span = this.tracer.start(`receive ${platform}`, { kind: "CONSUMER", parent, record });
    // The console's and A2A's channels are named after the caller.
    const place = ["console", "a2a"].includes(platform)
      ? {}
      : { "chat.space_id": channel, "chat.thread_id": thread };
    const attributes = {
      "session.id": contextOf({ ...message, conversation }),
      "user.id": principalOf(this.salt, actor),
      "chat.platform": platform,
      ...place,
    };
    return { traceparent: span.traceparent, end: () => span.end(attributes) };
  }

  committed(state: GatewayState, facts: GatewayFact[]): void {
    for (const { type, data, record, traceparent: parent } of facts) {
      const task = type === taskEnded && state.tasks.get(data.task);
      if (!task) continue;
      const attributes = {
        "session.id": task.context,
        "chat.platform": task.platform,
        "fleetlog.task.id": task.task,
        "fleetlog.task.state": task.state,
        "fleetlog.task.source": task.source,
      };
      const span = this.tracer.start("task", {
        parent,
        record,
        startMs: Date.parse(task.submittedAt),
      });
      span.end(attributes, { failed: task.state === "failed" });
    }
  }
}
