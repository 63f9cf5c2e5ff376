import { StandIn } from "./stand-in.ts";

/** The gateway and REST. What is said while no bot is connected is never delivered. */
export class Discord extends StandIn {
  platform = "discord";
  users = { listed: "101", other: "102", stranger: "109" };
  channel = "100000000000000001";
  threads = new Set();
  /** What the bot has no permission for: `threads`, `reactions`. */
  forbidden = [];

  environment() {
    return { DISCORD_TOKEN: "test", DISCORD_API_URL: `${this.url}/api` };
  }

  #id() {
    return `2${String(++this.serial).padStart(17, "0")}`;
  }

  connected(socket) {
    socket.send(JSON.stringify({ op: 10, d: { heartbeat_interval: 41_250 } }));
    socket.on("message", (data) => {
      const { op } = JSON.parse(data);
      if (op === 1) socket.send(JSON.stringify({ op: 11 }));
      if (op === 6) socket.send(JSON.stringify({ op: 0, t: "RESUMED", s: ++this.serial }));
      const d = {
        user: { id: "900" },
        session_id: "s",
        resume_gateway_url: this.url.replace("http", "ws"),
      };
      if (op === 2) socket.send(JSON.stringify({ op: 0, t: "READY", s: 1, d }));
    });
  }

  say(text, { user = "101", thread = this.#id(), mention = true, ...rest } = {}) {
    const id = this.#id();
    const d = {
      id,
      type: 0,
      channel_id: thread,
      guild_id: "1",
      channel_type: 11,
      position: 0,
      author: { id: user },
      content: mention ? `<@900> ${text}` : text,
      mentions: mention ? [{ id: "900" }] : [],
      ...rest,
    };
    for (const socket of this.sockets.clients)
      socket.send(JSON.stringify({ op: 0, t: "MESSAGE_CREATE", s: ++this.serial, d }));
    return { ref: id, thread };
  }

  answer({ headers, method }, { pathname }, text) {
    if (headers.authorization !== "Bot test") return [401, { code: 0, message: "Unauthorized" }];
    const [, , , resource, channel, , id, part, emoji] = pathname.split("/");
    const session_start_limit = {
      total: 1000,
      remaining: 999,
      reset_after: 1000,
      max_concurrency: 1,
    };
    if (resource === "users") return [200, { id: "900", username: "fleetlog" }];
    if (resource === "gateway")
      return [200, { url: this.url.replace("http", "ws"), shards: 1, session_start_limit }];
    if (this.forbidden.includes(part))
      return [403, { code: 50_013, message: "Missing Permissions" }];
    if (part === "reactions") {
      this.reactionsOn(id)[method === "PUT" ? "add" : "delete"](decodeURIComponent(emoji));
      return [204];
    }
    if (part === "threads")
      return this.threads.has(id)
        ? [400, { code: 160_004, message: "exists" }]
        : this.threads.add(id) && [200, { id }];
    const { content, nonce, enforce_nonce, allowed_mentions } = JSON.parse(text);
    if (content.length > 2000 || nonce.length > 25)
      return [400, { code: 50_035, message: "Invalid Form Body" }];
    const earlier = enforce_nonce && this.posts.find((post) => post.nonce === nonce);
    if (earlier) return [200, { id: earlier.id }];
    const own = this.#id();
    const post = {
      id: own,
      nonce,
      thread: channel === this.channel ? own : channel,
      text: content,
      pings: content.includes("@") && allowed_mentions?.parse.length !== 0,
    };
    return this.refusal({ retry_after: 1, global: false }) ?? this.posted(post, { id: own });
  }
}
