import { addAbortListener } from "node:events";
import { SocketModeClient } from "@slack/socket-mode";
import {
  LogLevel,
  type Logger as SlackLogger,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
} from "@slack/web-api";
import type { Address } from "../../schemas/chat.ts";
import { EffectFailure } from "../../streams/index.ts";
import {
  type Adapter,
  type AdapterContext,
  emoji,
  type Inbound,
  type Outbound,
} from "./adapter.ts";
import { blocksOf } from "./slack-layout.ts";

/** Slack brings an unacknowledged event three more times. */
const lastRetry = 3;
/** What no setting of the app or the channel will change. */
const hopeless = [
  "cannot_reply_to_message",
  "no_text",
  "restricted_action_non_threadable_channel",
  "restricted_action_thread_locked",
  "channel_not_found",
  "is_archived",
  "msg_too_long",
  "message_not_found",
  "thread_not_found",
];

/** The app may not read the channel. An answer twice is then better than none. */
const unreadable = ["missing_scope", "not_allowed_token_type", "not_in_channel", "no_permission"];

/** A reaction is decoration, and not worth a day of attempts. */
const unreactable = [
  "missing_scope",
  "not_reactable",
  "thread_locked",
  "too_many_emoji",
  "too_many_reactions",
];

interface Message {
  type: string;
  subtype?: string;
  bot_id?: string;
  user?: string;
  user_team?: string;
  team?: string;
  channel: string;
  channel_type?: string;
  text?: string;
  ts: string;
  thread_ts?: string;
}

interface Envelope {
  ack(): Promise<void>;
  retry_num?: number;
  body?: {
    type: string;
    event?: Message;
    user?: { id: string; team_id?: string };
    channel?: { id: string };
    message?: Pick<Message, "ts" | "thread_ts">;
    actions?: { action_id: string; value?: string }[];
  };
}

interface Self {
  user_id?: string;
  team_id?: string;
}

/** A member of another workspace, as in a shared channel, must be listed as `TEAM:USER`. */
function senderOf(self: Self, user: string, team: string | undefined): string {
  return team && team !== self.team_id ? `${team}:${user}` : user;
}

function addressOf(channel: string, { ts, thread_ts }: Pick<Message, "ts" | "thread_ts">): Address {
  return {
    platform: "slack",
    channel,
    thread: thread_ts ?? (channel.startsWith("D") ? undefined : ts),
  };
}

function inboundOf(self: Self, { body, retry_num = 0 }: Envelope): Inbound | undefined {
  const { type, event, user, channel, message, actions: [action] = [] } = body ?? {};
  if (type === "block_actions" && user && channel && message && action?.value) {
    const sender = senderOf(self, user.id, user.team_id);
    return {
      id: `${channel.id}/${message.ts}/click`,
      address: addressOf(channel.id, message),
      sender,
      text: action.value,
      addressed: true,
      lastChance: true,
    };
  }
  if (
    !event?.user ||
    event.bot_id ||
    event.user === self.user_id ||
    !["message", "app_mention"].includes(event.type)
  )
    return undefined;
  if (event.subtype && !["thread_broadcast", "file_share"].includes(event.subtype))
    return undefined;
  const mention = `<@${self.user_id}>`;
  const raw = event.text ?? "";
  return {
    // A mention comes both as a message and as an app_mention.
    id: `${event.channel}/${event.ts}`,
    address: addressOf(event.channel, event),
    sender: senderOf(self, event.user, event.user_team ?? event.team),
    text: raw
      .replaceAll(mention, "")
      .replaceAll("&lt;", "<")
      .replaceAll("&gt;", ">")
      .replaceAll("&amp;", "&")
      .trim(),
    ref: event.ts,
    addressed: event.channel_type === "im" || raw.includes(mention),
    lastChance: retry_num >= lastRetry,
  };
}

function codeOf(error: unknown): string {
  return error instanceof WebAPIPlatformError ? error.data.error : "";
}

function asFailure(error: unknown): never {
  if (error instanceof WebAPIRateLimitedError)
    throw new EffectFailure("Slack's rate limit", { afterMs: error.retryAfter * 1000 });
  throw hopeless.includes(codeOf(error))
    ? new EffectFailure(`Slack: ${codeOf(error)}`, "never")
    : error;
}

/** The library's own lines can hold whole payloads. Its failures reach us as errors. */
const silent: SlackLogger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

function asksForRefresh(frame: string | ArrayBuffer): boolean {
  try {
    const { type, reason } = JSON.parse(String(frame));
    return type === "disconnect" && ["warning", "refresh_requested"].includes(reason);
  } catch {
    return false;
  }
}

/**
 * Slack retires a socket every few hours, and says so first. The next is opened before that one
 * closes, because a click that finds none is lost. The library does so only as part of its own
 * reconnection, which throws where nothing can catch it, and would end the process.
 */
class RefreshingClient extends SocketModeClient {
  #refreshed: unknown;

  protected override async onWebSocketMessage(
    frame: string | ArrayBuffer,
    isBinary: boolean,
    socket?: SocketModeClient["websocket"],
  ): Promise<void> {
    if (socket !== this.websocket || !asksForRefresh(frame))
      return super.onWebSocketMessage(frame, isBinary, socket);
    if (socket === this.#refreshed) return;
    this.#refreshed = socket;
    await this.start().catch(() => this.disconnect());
  }
}

export function slackAdapter(
  settings: { appToken: string; botToken: string; apiUrl?: string },
  { logger }: AdapterContext,
): Adapter {
  const options = {
    slackApiUrl: settings.apiUrl,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    timeout: 4000,
  };
  const web = new WebClient(settings.botToken, { ...options, logger: silent });

  /** Slack has no idempotency key, so each post carries ours, and a repeat looks for it first. */
  async function earlier({ key, address: { channel, thread } }: Outbound) {
    const window = {
      channel,
      include_all_metadata: true,
      limit: 200,
      oldest: String(Math.floor(Date.now() / 1000) - 86_400),
    };
    let cursor: string | undefined;
    do {
      const page = await (thread
        ? web.conversations.replies({ ...window, cursor, ts: thread })
        : web.conversations.history({ ...window, cursor }));
      const found = page.messages?.find(
        ({ metadata }) => (metadata?.event_payload as { key?: string } | undefined)?.key === key,
      );
      if (found) return found;
      cursor = page.response_metadata?.next_cursor || undefined;
    } while (cursor);
    return undefined;
  }

  async function post(message: Outbound) {
    const { key, address, text, layout } = message;
    const found =
      message.repeated &&
      (await earlier(message).catch((error) => {
        if (!unreadable.includes(codeOf(error))) throw error;
        logger.warn(`Slack: ${codeOf(error)} on reading history, so a reply may appear twice`);
      }));
    if (found) return { thread: found.ts, laidOut: layout && true };
    const metadata = { event_type: "fleetlog_reply", event_payload: { key } };
    const plain = {
      channel: address.channel,
      thread_ts: address.thread,
      text,
      metadata,
      unfurl_links: false,
      unfurl_media: false,
      parse: "none" as const,
    };
    try {
      const { ts } = await web.chat.postMessage({
        ...plain,
        ...(layout && { blocks: blocksOf(layout) as never }),
      });
      return { thread: ts, laidOut: layout && true };
    } catch (error) {
      if (!layout || !/^(invalid_blocks|msg_blocks_too_long)/.test(codeOf(error))) throw error;
      return { thread: (await web.chat.postMessage(plain)).ts, laidOut: false };
    }
  }

  return {
    platform: "slack",
    maxLength: 4000,
    paceMs: 1000,
    inert: (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    async check() {
      const { user_id, team_id } = await web.auth.test();
      await web.apps.connections.open({ token: settings.appToken });
      return `signed in as ${user_id} in ${team_id}, and may open a socket`;
    },
    post: (message) => post(message).catch(asFailure),
    async react({ channel }, timestamp, from, to) {
      const unless = (code: string) => (error: unknown) => {
        if (unreactable.includes(codeOf(error)))
          logger.warn(`Slack, on a reaction: ${codeOf(error)}`);
        else if (codeOf(error) !== code) asFailure(error);
      };
      if (to)
        await web.reactions
          .add({ channel, timestamp, name: emoji[to][0] })
          .catch(unless("already_reacted"));
      if (from)
        await web.reactions
          .remove({ channel, timestamp, name: emoji[from][0] })
          .catch(unless("no_reaction"));
    },
    async listen(take, signal, setUp) {
      const self = await web.auth.test();
      signal.throwIfAborted();
      const socket = new RefreshingClient({
        appToken: settings.appToken,
        autoReconnectEnabled: false,
        logger: silent,
        clientOptions: options,
      });
      socket.on("slack_event", (envelope: Envelope) => {
        const inbound = inboundOf(self, envelope);
        (inbound ? take(inbound) : Promise.resolve())
          .then(envelope.ack)
          .catch((error) => logger.warn(`Slack will redeliver: ${error.message}`));
      });
      const closed = Promise.withResolvers<void>();
      socket.once("disconnected", closed.resolve);
      using _ = addAbortListener(signal, () => void socket.disconnect());
      try {
        await socket.start();
        setUp(true);
        await closed.promise;
      } finally {
        // A refresh may be under way.
        await socket.disconnect();
      }
    },
  };
}
