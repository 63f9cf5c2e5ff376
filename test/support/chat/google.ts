import { generateKeyPairSync } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { StandIn } from "./stand-in.ts";

/** Pub/Sub's pull and the Chat API. Its events take turns between the two layouts. */
export class Google extends StandIn {
  platform = "googlechat";
  users = { listed: "One@example.com", other: "two@example.com", stranger: "nine@example.com" };
  channel = "spaces/A";
  unacknowledged = new Map();

  async environment(folder) {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const key = {
      type: "service_account",
      project_id: "p",
      client_email: "bot@p.example",
      private_key: privateKey.export({ type: "pkcs8", format: "pem" }),
      token_uri: `${this.url}/token`,
    };
    await writeFile(join(folder, "key.json"), JSON.stringify(key));
    return {
      GOOGLE_CHAT_SUBSCRIPTION: "projects/p/subscriptions/s",
      GOOGLE_APPLICATION_CREDENTIALS: join(folder, "key.json"),
      GOOGLE_CHAT_API_URL: this.url,
      GOOGLE_PUBSUB_API_URL: this.url,
    };
  }

  say(
    text,
    {
      user: email = "one@example.com",
      thread = `spaces/A/threads/${this.serial}`,
      type = undefined,
    } = {},
  ) {
    const message = {
      name: `spaces/A/messages/${++this.serial}`,
      text: `@bot ${text}`,
      argumentText: ` ${text}`,
      thread: { name: thread },
    };
    const [space, user] = [
      { name: "spaces/A", spaceType: "SPACE" },
      { type: "HUMAN", email },
    ];
    const event =
      type || this.serial % 2
        ? { type: type ?? "MESSAGE", message, space, user }
        : { chat: { user, messagePayload: { message, space } } };
    this.unacknowledged.set(message.name, {
      data: Buffer.from(JSON.stringify(event)).toString("base64"),
      dueMs: 0,
    });
    return { thread };
  }

  answer({ headers }, { pathname, searchParams }, text) {
    const body = JSON.parse(text || "{}");
    if (!/^Bearer eyJ/.test(headers.authorization)) return [401, { error: { code: 401 } }];
    if (pathname === "/v1/spaces") return [200, { spaces: [{ name: this.channel }] }];
    if (pathname.endsWith(":testIamPermissions")) return [200, body];
    if (pathname.endsWith(":acknowledge"))
      return body.ackIds.map((id) => this.unacknowledged.delete(id)) && [200, {}];
    if (pathname.endsWith(":pull")) {
      const due = [...this.unacknowledged]
        .filter(([, { dueMs }]) => dueMs < Date.now())
        .slice(0, body.maxMessages);
      for (const [, message] of due) message.dueMs = Date.now() + 1000;
      return [
        200,
        due.length > 0
          ? { receivedMessages: due.map(([ackId, { data }]) => ({ ackId, message: { data } })) }
          : {},
      ];
    }
    if (Buffer.byteLength(text) > 32_000)
      return [400, { error: { code: 400, message: "too long" } }];
    const requestId = searchParams.get("requestId");
    const earlier = this.posts.find((post) => post.requestId === requestId);
    const replies = searchParams.has("messageReplyOption") && body.thread?.name;
    const thread = earlier?.thread ?? (replies || `spaces/A/threads/${++this.serial}`);
    if (earlier) return [200, { thread: { name: thread } }];
    const post = { requestId, thread, text: body.text, pings: body.text.includes("<users/") };
    return (
      this.refusal({ error: { code: 429, message: "quota" } }) ??
      this.posted(post, { thread: { name: thread } })
    );
  }
}
