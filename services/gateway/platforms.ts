import type { Config } from "../../schemas/config.ts";
import { messageOf } from "../../schemas/errors.ts";
import { keepTrying } from "../../streams/index.ts";
import type { Runtime } from "../runtime/service.ts";
import type { Adapter, AdapterContext, Inbound } from "./adapter.ts";
import type { GatewayMetrics } from "./metrics.ts";

/** Only the libraries of configured platforms are loaded. */
export async function loadAdapters(
  { slack, googleChat, discord }: Config["gateway"],
  context: AdapterContext,
): Promise<Adapter[]> {
  return [
    ...(slack ? [(await import("./slack.ts")).slackAdapter(slack, context)] : []),
    ...(googleChat
      ? [(await import("./google-chat.ts")).googleChatAdapter(googleChat, context)]
      : []),
    ...(discord ? [(await import("./discord.ts")).discordAdapter(discord, context)] : []),
  ];
}

/** Listens until the process drains, connecting again whenever it has to. */
export async function keepListening(
  { logger, draining: signal }: Runtime,
  adapter: Adapter,
  take: (message: Inbound) => Promise<void>,
  metrics: GatewayMetrics,
): Promise<void> {
  const { platform, maxPauseMs = 10_000 } = adapter;
  const what = `listening to ${platform}`;
  metrics.up.set({ platform }, 0);
  while (!signal.aborted) {
    await keepTrying(what, { logger, signal, maxPauseMs }, async () => {
      let upSinceMs = Number.POSITIVE_INFINITY;
      const onUp = () => {
        upSinceMs = Math.min(upSinceMs, performance.now());
        metrics.up.set({ platform }, 1);
      };
      const error = await adapter.listen(take, signal, onUp).catch((error) => error);
      metrics.up.set({ platform }, 0);
      // After a connection that had worked, the back-off starts again from nothing.
      if (performance.now() - upSinceMs < maxPauseMs)
        throw error ?? new Error("the connection closed");
      if (error && !signal.aborted) logger.warn(`${what}: ${messageOf(error)}`);
    });
  }
}
