import { LRUCache } from "lru-cache";
import type { ChatPlatform, GatewayConfig } from "../../schemas/chat.ts";
import { pseudonym } from "../runtime/pseudonyms.ts";
import { type Adapter, conversationOf, type Inbound } from "./adapter.ts";
import type { Conversations } from "./conversations.ts";
import type { GatewayMetrics } from "./metrics.ts";

const notTaken =
  "I could not store your message, so nothing will be done about it. Please send it again in a moment.";

function userOf(users: GatewayConfig["users"], platform: ChatPlatform, sender: string) {
  const same = (listed?: string) =>
    (platform === "googlechat" ? listed?.toLowerCase() : listed) === sender;
  return Object.entries(users).find(([, user]) => same(user[platform]));
}

interface InboxContext {
  conversations: Conversations;
  users: GatewayConfig["users"];
  salt: string;
  metrics: GatewayMetrics;
}

/** Resolves when the platform may be told that we have the message, and rejects otherwise. */
export function inboxOf(adapter: Adapter, { conversations, users, salt, metrics }: InboxContext) {
  const { platform } = adapter;
  /** Slack delivers a mention twice, and its sender is told once. */
  const told = new LRUCache<string, true>({ max: 10_000 });
  return async (inbound: Inbound): Promise<void> => {
    const { address, ref, text } = inbound;
    const conversation = conversationOf(address);
    const [name, user] = userOf(users, platform, inbound.sender) ?? [];
    // Without a thread of its own, a session does not make a whole channel ours.
    const inSession = () =>
      (address.thread !== undefined && conversations.state.sessions.get(conversation)) ||
      conversations.state.aliases.get(conversation);
    if (!text || (!inbound.addressed && !user)) return;
    try {
      if (!inbound.addressed && !inSession()) {
        await conversations.freshState();
        if (!inSession()) return;
      }
      const actor = user ? `user:${name}` : pseudonym(salt, `${platform}:${inbound.sender}`);
      // A stranger's click must not use up the question's one answer.
      const id = `${platform}/${inbound.id}${user ? "" : `/${actor}`}`;
      const message = user
        ? { text, ref, grants: user.grants }
        : { text: "", grants: [], stranger: true as const };
      await conversations.receive(id, { actor }, { conversation, address, ...message });
    } catch (error) {
      if (!inbound.lastChance || conversations.limits.observeOnly) throw error;
      if (!user || !(inbound.addressed || inSession()) || told.has(inbound.id)) return;
      told.set(inbound.id, true);
      metrics.notTaken();
      await adapter.post({
        key: `${inbound.id}/not-taken`,
        address,
        text: notTaken,
        repeated: false,
      });
    }
  };
}
