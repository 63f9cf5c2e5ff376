import type { Config } from "../../schemas/config.ts";
import { keepConnected } from "../runtime/reconnecting.ts";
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
export function keepListening(
  { logger, draining: signal }: Runtime,
  adapter: Adapter,
  take: (message: Inbound) => Promise<void>,
  metrics: GatewayMetrics,
): Promise<void> {
  const { platform, maxPauseMs = 10_000 } = adapter;
  const onChange = (upSinceMs?: number) =>
    metrics.up.set({ platform }, Number(upSinceMs !== undefined));
  onChange(undefined);
  const options = { logger, signal, maxPauseMs, steadyMs: maxPauseMs, onChange };
  return keepConnected(`listening to ${platform}`, options, (setUp) =>
    adapter.listen(take, signal, setUp),
  );
}
