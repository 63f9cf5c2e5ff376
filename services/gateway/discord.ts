import { hash } from "node:crypto";
import { addAbortListener } from "node:events";
import { DiscordAPIError, RateLimitError, REST } from "@discordjs/rest";
import { WebSocketManager, WebSocketShardEvents } from "@discordjs/ws";
import { EffectFailure } from "../../streams/index.ts";
import { type Adapter, type AdapterContext, emoji, type Inbound } from "./adapter.ts";

/** Guild messages, direct messages and their content. */
const intents = (1 << 9) | (1 << 12) | (1 << 15);
const threadTypes = [10, 11, 12];
const threadExists = 160_004;

interface Message {
  id: string;
  type: number;
  channel_id: string;
  guild_id?: string;
  channel_type?: number;
  /** Its place in a thread. */
  position?: number;
  content: string;
  author: { id: string; bot?: boolean };
  mentions?: { id: string }[];
}

/** Discord need not give the channel's type, and does not say that only a thread has places. */
function isInThread({ channel_type, position }: Message): boolean {
  return channel_type === undefined ? position !== undefined : threadTypes.includes(channel_type);
}

/** A thread is a channel of its own here. */
function inboundOf(self: string, message: Message): Inbound | undefined {
  // Plain messages and replies; the rest are the system's.
  if (message.author.bot || ![0, 19].includes(message.type)) return undefined;
  return {
    id: message.id,
    address: {
      platform: "discord",
      channel: message.channel_id,
      thread: isInThread(message) ? message.channel_id : undefined,
    },
    sender: message.author.id,
    text: message.content.replace(new RegExp(`<@!?${self}>`, "g"), "").trim(),
    ref: message.id,
    addressed: !message.guild_id || (message.mentions ?? []).some(({ id }) => id === self),
    lastChance: true,
  };
}

/** The bot lacks a permission. Discord bans an address that keeps asking for what it may not do. */
function isForbidden(error: unknown): error is DiscordAPIError {
  return error instanceof DiscordAPIError && error.status === 403;
}

function asFailure(error: unknown): never {
  if (error instanceof RateLimitError)
    throw new EffectFailure("Discord's rate limit", { afterMs: Math.ceil(error.retryAfter) });
  const hopeless = error instanceof DiscordAPIError && [400, 404].includes(error.status);
  throw hopeless ? new EffectFailure(`Discord: ${error.message}`, "never") : error;
}

export function discordAdapter(
  settings: { token: string; apiUrl?: string },
  { logger }: AdapterContext,
): Adapter {
  const { token, apiUrl: api } = settings;
  const rest = new REST({
    version: "10",
    ...(api && { api }),
    retries: 0,
    timeout: 4000,
    rejectOnRateLimit: () => true,
  }).setToken(token);
  return {
    platform: "discord",
    maxLength: 1900,
    paceMs: 1000,
    threadsAreChannels: true,
    // Discord resets the token of a bot that identifies over a thousand times a day.
    maxPauseMs: 300_000,
    check: async () =>
      `signed in as ${((await rest.get("/users/@me")) as { username: string }).username}`,
    // `allowed_mentions` does it.
    inert: (text) => text,
    async post({ key, address, text: content, startsThread }) {
      const path = `/channels/${address.thread ?? address.channel}/messages` as const;
      const body = {
        content,
        nonce: hash("sha256", key).slice(0, 25),
        enforce_nonce: true,
        allowed_mentions: { parse: [] },
      };
      const { id } = (await rest.post(path, { body }).catch(asFailure)) as { id: string };
      if (!startsThread) return {};
      const name = [...content].slice(0, 50).join("");
      const refusal = await rest.post(`${path}/${id}/threads`, { body: { name } }).then(
        () => undefined,
        (error) => (error.code === threadExists ? undefined : error),
      );
      // Trying again would post the message anew each time that its nonce had been forgotten.
      if (isForbidden(refusal)) {
        logger.warn(`Discord: ${refusal.message}; give the bot Create Public Threads`);
        return {};
      }
      if (refusal) asFailure(refusal);
      // A thread has the id of the message that it starts from.
      return { thread: id };
    },
    async react({ channel, thread = channel }, ref, from, to) {
      const path = (character: string) =>
        `/channels/${thread}/messages/${ref}/reactions/${encodeURIComponent(character)}/@me` as const;
      const failed = (error: unknown) =>
        isForbidden(error)
          ? logger.warn(`Discord, on a reaction: ${error.message}`)
          : asFailure(error);
      if (to) await rest.put(path(emoji[to][1])).catch(failed);
      if (from) await rest.delete(path(emoji[from][1])).catch(failed);
    },
    async listen(take, signal, setUp) {
      // It resumes and reconnects by itself, and reports only what it cannot mend.
      await using manager = new WebSocketManager({ token, intents, rest: rest as never });
      // Until it has this, there is no connection for a stop to close.
      await manager.fetchGatewayInformation();
      signal.throwIfAborted();
      let self = "";
      manager.on(WebSocketShardEvents.Dispatch, ({ t: type, d: data }) => {
        if (type === "READY") self = (data as { user: { id: string } }).user.id;
        const inbound = type === "MESSAGE_CREATE" && inboundOf(self, data as Message);
        if (inbound)
          take(inbound).catch((error) =>
            logger.warn(`a Discord message was not taken: ${error.message}`),
          );
      });
      const ended = Promise.withResolvers<unknown>();
      using _ = addAbortListener(signal, ended.resolve);
      manager
        .on(WebSocketShardEvents.Ready, () => setUp(true))
        .on(WebSocketShardEvents.Resumed, () => setUp(true))
        .on(WebSocketShardEvents.Closed, () => setUp(false))
        .on(WebSocketShardEvents.Error, ended.reject)
        .connect()
        .catch(ended.reject);
      await ended.promise;
    },
  };
}
