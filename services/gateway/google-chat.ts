import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { auth, chat, type chat_v1 } from "@googleapis/chat";
import { EffectFailure } from "../../streams/index.ts";
import type { Adapter, AdapterContext, Inbound } from "./adapter.ts";

const scopes = [
  "https://www.googleapis.com/auth/chat.bot",
  "https://www.googleapis.com/auth/pubsub",
];

interface Payload {
  message?: chat_v1.Schema$Message;
  space?: chat_v1.Schema$Space;
}

/** A Chat app's event, or a Workspace add-on's, which keeps the same things under `chat`. */
type ChatEvent = Payload & { type?: string; user?: chat_v1.Schema$User } & {
  chat?: { user?: chat_v1.Schema$User; messagePayload?: Payload };
};

function inboundOf(data: string): Inbound | undefined {
  let event: ChatEvent;
  try {
    event = JSON.parse(Buffer.from(data, "base64").toString()) ?? {};
  } catch {
    return undefined;
  }
  // The mention that adds a Chat app to a space comes only as part of that event.
  const isSaid = event.type === "MESSAGE" || event.type === "ADDED_TO_SPACE";
  const { message, space = message?.space } = event.chat?.messagePayload ?? (isSaid ? event : {});
  const user = (event.chat?.user ?? event.user ?? message?.sender) as
    | { type?: string; email?: string; name?: string }
    | undefined;
  if (!message?.name || !space?.name || !user || user.type === "BOT") return undefined;
  const direct = space.type === "DM" || space.spaceType === "DIRECT_MESSAGE";
  const thread =
    direct || space.spaceThreadingState === "UNTHREADED_MESSAGES"
      ? undefined
      : (message.thread?.name ?? undefined);
  return {
    id: message.name,
    address: { platform: "googlechat", channel: space.name, thread },
    sender: user.email?.toLowerCase() ?? user.name ?? "",
    text: (message.argumentText ?? message.text ?? "").trim(),
    // Google sends an app nothing else.
    addressed: true,
    lastChance: false,
  };
}

function asFailure(error: {
  status?: number;
  message: string;
  response?: { headers?: Headers };
}): never {
  const afterSeconds = Number(error.response?.headers?.get("retry-after"));
  if (error.status === 429 && afterSeconds > 0)
    throw new EffectFailure("Google Chat's rate limit", { afterMs: afterSeconds * 1000 });
  // Its errors carry the request, and with that the token.
  const message = `Google Chat: ${error.message}`;
  throw [400, 404].includes(error.status ?? 0)
    ? new EffectFailure(message, "never")
    : new Error(message);
}

export function googleChatAdapter(
  settings: { subscription: string; keyFile?: string; apiUrl?: string; pubsubUrl: string },
  { onPull }: AdapterContext,
): Adapter {
  const google = new auth.GoogleAuth({ scopes, keyFile: settings.keyFile });
  // A key signs its own tokens, which saves a call to Google for each.
  google.useJWTAccessWithScope = true;
  const { spaces } = chat({
    version: "v1",
    auth: google,
    rootUrl: settings.apiUrl,
    retry: false,
    timeout: 4000,
  });
  const pubsub = async <T>(verb: string, data: object, signal?: AbortSignal) => {
    const url = `${settings.pubsubUrl}/v1/${settings.subscription}:${verb}`;
    const client = await google.getClient();
    // Pub/Sub holds a pull open until there is a message, or for a time that it does not state.
    const timeout = verb === "pull" ? 120_000 : 10_000;
    const response = await client.request<T>({
      ...{ url, method: "POST", data, signal, timeout, retry: false },
      // Given a signal that has already fired, node-fetch throws where nothing can catch it.
      adapter(options, send) {
        signal?.throwIfAborted();
        return send(options);
      },
    });
    return response.data;
  };
  return {
    platform: "googlechat",
    // At three bytes each, within the 32,000 that a message may have.
    maxLength: 10_000,
    paceMs: 1000,
    inert: (text) => text.replace(/<(?=users\/|https?:)/gi, "<\u200b"),
    async check() {
      const permissions = ["pubsub.subscriptions.consume"];
      const held = await pubsub<{ permissions?: string[] }>("testIamPermissions", { permissions });
      if (!held.permissions?.length)
        throw new Error(`the key lacks ${permissions} on ${settings.subscription}`);
      const { data } = await spaces.list({ pageSize: 1 });
      return `may pull, and the app is in ${data.spaces?.length ? "a" : "no"} space`;
    },
    async post({ key, address: { channel: parent, thread }, text }) {
      const where = thread
        ? {
            messageReplyOption: "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD",
            requestBody: { text, thread: { name: thread } },
          }
        : { requestBody: { text } };
      // Given the same request id, Google answers with the message that it already made.
      const { data } = await spaces.messages
        .create({ parent, requestId: hash("sha256", key).slice(0, 32), ...where })
        .catch(asFailure);
      return { thread: data.thread?.name ?? undefined };
    },
    async listen(take, signal, setUp) {
      type Pulled = { receivedMessages?: { ackId: string; message: { data?: string } }[] };
      while (!signal.aborted) {
        const { receivedMessages: received = [] } = await pubsub<Pulled>(
          "pull",
          { maxMessages: 20 },
          signal,
        ).catch((error) => {
          onPull?.("failed", 0);
          throw new Error(`Pub/Sub: ${error.message}`);
        });
        setUp(true);
        onPull?.(received.length > 0 ? "events" : "empty", received.length);
        const ackIds: string[] = [];
        try {
          for (const { ackId, message } of received) {
            const inbound = inboundOf(message.data ?? "");
            if (inbound) await take(inbound);
            ackIds.push(ackId);
          }
        } finally {
          // The rest come again when their deadline passes.
          if (ackIds.length > 0) await pubsub("acknowledge", { ackIds });
        }
        if (received.length === 0) await sleep(500, undefined, { signal });
      }
    },
  };
}
