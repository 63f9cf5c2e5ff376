import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { type GatewayFact, type Reply, reactionPlanned, replyPlanned } from "../../schemas/chat.ts";
import type { Effect } from "../../schemas/effects.ts";
import type { Envelope, Stored } from "../../schemas/envelope.ts";
import { EffectFailure, type ReactorKind } from "../../streams/index.ts";
import { type Adapter, conversationOf, split } from "./adapter.ts";
import { type Conversations, gatewaySubject } from "./conversations.ts";
import type { GatewayMetrics } from "./metrics.ts";
import { isLive } from "./state.ts";

type Reaction = Extract<GatewayFact, { type: typeof reactionPlanned }>["data"];
type Delivery = { reply: Reply } | { reaction: Reaction };

/** One effect for each piece, so that a long answer that fails halfway goes on from there. */
function plan(adapter: Adapter, envelope: Envelope): Effect<Delivery>[] {
  const event = envelope as Stored<GatewayFact>;
  if (event.type !== replyPlanned && event.type !== reactionPlanned) return [];
  const { platform, conversation: target } = event.data;
  if (platform !== adapter.platform) return [];
  if (event.type === reactionPlanned) {
    // Apart from the replies, so that a reaction that is refused holds none up.
    return adapter.react
      ? [{ key: event.id, target: `${target} reactions`, input: { reaction: event.data } }]
      : [];
  }
  // Text may have been cut in the middle of a character, which Slack's client refuses to send.
  const whole = adapter.inert(event.data.text.toWellFormed());
  const pieces = split(whole, adapter.maxLength).filter((text) => text.trim());
  return pieces.map((text, index) => {
    const last = index === pieces.length - 1;
    const reply = {
      ...event.data,
      text,
      layout: last ? event.data.layout : undefined,
      invalid: last ? event.data.invalid : undefined,
    };
    return { key: `${event.id}/${index}`, target, input: { reply } };
  });
}

/** A reactor for each platform, so that a dead one holds up no other. */
export function repliesOn(
  adapter: Adapter,
  conversations: Conversations,
  metrics: GatewayMetrics,
  leaseMs: number,
): ReactorKind<Delivery> {
  const { platform } = adapter;
  /** By channel: when it may next be posted to. */
  const freeAtMs = new LRUCache<string, number>({ max: 10_000 });
  const pace = async (channel: string, signal: AbortSignal) => {
    const waitMs = (freeAtMs.get(channel) ?? 0) - performance.now();
    // A long queue for one channel must not take every worker.
    if (waitMs > adapter.paceMs)
      throw new EffectFailure("waiting for the channel's turn", { afterMs: Math.ceil(waitMs) });
    freeAtMs.set(channel, performance.now() + Math.max(0, waitMs) + adapter.paceMs);
    if (waitMs > 0) await sleep(waitMs, undefined, { signal });
  };
  const counted = <T>(call: Promise<T> | undefined) =>
    call?.catch((error) => {
      metrics.deliveryFailed(platform);
      conversations.log.logger.warn(`posting to ${platform}: ${error.message}`);
      throw error;
    });
  const ensure: ReactorKind<Delivery>["ensure"] = async ({ key, input }, signal, attempt) => {
    const { conversation } = "reply" in input ? input.reply : input.reaction;
    const state = await conversations.freshState();
    // The lease may have run out meanwhile, and another replica have posted this.
    signal.throwIfAborted();
    const session = state.sessions.get(conversation);
    if (!session) throw new EffectFailure("the conversation has been forgotten", "never");
    const { address } = session;
    if ("reaction" in input)
      return counted(
        adapter.react?.(address, input.reaction.ref, input.reaction.from, input.reaction.to),
      );
    const { kind, task, text, layout, invalid } = input.reply;
    if (kind === "progress" && !isLive(state, task)) return "overtaken";
    await pace((adapter.threadsAreChannels && address.thread) || address.channel, signal);
    const startsThread = session.record !== undefined && address.thread === undefined;
    const { thread, laidOut } =
      (await counted(
        adapter.post({ key, address, text, layout, startsThread, repeated: attempt > 1 }),
      )) ?? {};
    if (invalid) metrics.structured("invalid");
    if (layout)
      metrics.structured(laidOut === undefined ? "text_only" : laidOut ? "rendered" : "refused");
    if (!startsThread || !thread) return undefined;
    const own = {
      platform,
      channel: adapter.threadsAreChannels ? thread : address.channel,
      thread,
    };
    await conversations.execute({ threaded: conversation, thread, alias: conversationOf(own) });
    return { thread };
  };
  return {
    name: `replies-${platform}`,
    stream: "DECISIONS",
    filter: gatewaySubject,
    types: [replyPlanned, reactionPlanned],
    plan: (event) => plan(adapter, event),
    ensure,
    leaseMs,
    firstRetryMs: 500,
    maxAttempts: 300,
  };
}
