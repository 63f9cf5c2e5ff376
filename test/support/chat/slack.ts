import { StandIn } from "./stand-in.ts";

/** Socket Mode and the Web API. An unacknowledged event is brought three more times. */
export class Slack extends StandIn {
  platform = "slack";
  users = { listed: "U1", other: "U2", stranger: "U9" };
  channel = "C1";
  unacknowledged = new Map();
  refusesBlocks = false;
  readsHistory = true;
  /** By method: the error that it gives. */
  errors = {};
  timer = setInterval(() => this.#redeliver(), 700);

  environment() {
    return {
      SLACK_APP_TOKEN: "xapp-test",
      SLACK_BOT_TOKEN: "xoxb-test",
      SLACK_API_URL: `${this.url}/api/`,
    };
  }

  connected(socket) {
    socket.send(JSON.stringify({ type: "hello" }));
    socket.on("message", (data) => this.unacknowledged.delete(JSON.parse(data).envelope_id));
  }

  #ts() {
    return `${Math.floor(Date.now() / 1000)}.${String(++this.serial).padStart(6, "0")}`;
  }

  /** Any frame, on the oldest socket. */
  send(envelope) {
    const [socket] = this.sockets.clients;
    socket?.send(JSON.stringify(envelope));
  }

  #redeliver() {
    for (const envelope of this.sockets?.clients.size ? this.unacknowledged.values() : []) {
      if (envelope.retry_attempt < 3)
        this.send(Object.assign(envelope, { retry_attempt: envelope.retry_attempt + 1 }));
    }
  }

  say(text, { user = "U1", thread = undefined, mention = true, team = "T1" } = {}) {
    const ts = this.#ts();
    for (const type of mention ? ["app_mention", "message"] : ["message"]) {
      const event = {
        type,
        user,
        team,
        channel: "C1",
        channel_type: "channel",
        ts,
        thread_ts: thread,
        text: mention ? `<@UBOT> ${text}` : text,
      };
      const envelope = {
        type: "events_api",
        envelope_id: ts + type,
        retry_attempt: 0,
        payload: { type: "event_callback", event },
      };
      this.unacknowledged.set(envelope.envelope_id, envelope);
      this.send(envelope);
    }
    return { ref: ts, thread: thread ?? ts };
  }

  click({ ts, thread, blocks }, index, user = "U1") {
    const payload = {
      type: "block_actions",
      user: { id: user, team_id: "T1" },
      channel: { id: "C1" },
      message: { ts, thread_ts: thread },
      actions: [blocks.at(-1).elements[index]],
    };
    this.send({ type: "interactive", envelope_id: this.#ts(), payload });
  }

  answer({ headers }, { pathname }, text) {
    const form = Object.fromEntries(new URLSearchParams(text));
    const method = pathname.slice("/api/".length);
    const ok = (body?) => [200, { ok: true, ...body }];
    const error = (error) => [200, { ok: false, error }];
    if (
      (form.token ? `Bearer ${form.token}` : headers.authorization) !==
      `Bearer ${method.startsWith("apps.") ? "xapp-test" : "xoxb-test"}`
    )
      return error("invalid_auth");
    if (this.errors[method]) return error(this.errors[method]);
    if (method === "auth.test") return ok({ user_id: "UBOT", team_id: "T1" });
    if (method === "apps.connections.open") return ok({ url: this.url.replace("http", "ws") });
    if (method.startsWith("reactions.")) {
      const names = this.reactionsOn(form.timestamp);
      if (method === "reactions.add")
        return names.has(form.name) ? error("already_reacted") : names.add(form.name) && ok();
      return names.delete(form.name) ? ok() : error("no_reaction");
    }
    if (method.startsWith("conversations.")) {
      if (!this.readsHistory) return error("missing_scope");
      const all = this.posts
        .filter(({ parent }) => parent === form.ts)
        .map(({ ts, metadata }) => ({
          ts,
          metadata: form.include_all_metadata ? metadata : undefined,
        }));
      const from = Number(form.cursor ?? 0);
      return ok({
        messages: all.slice(from, from + 2),
        response_metadata: { next_cursor: from + 2 < all.length ? String(from + 2) : "" },
      });
    }
    const blocks = form.blocks && JSON.parse(form.blocks);
    const tooLong =
      blocks?.length > 50 ||
      blocks?.some(
        (block) => [...(block.text?.text ?? "")].length > (block.type === "header" ? 150 : 3000),
      );
    if (blocks && (tooLong || this.refusesBlocks)) return error("invalid_blocks");
    if (form.text.length > 40_000) return error("msg_too_long");
    const ts = this.#ts();
    const post = {
      ts,
      parent: form.thread_ts,
      thread: form.thread_ts ?? ts,
      text: form.text,
      blocks,
      metadata: JSON.parse(form.metadata),
      pings: /<[!@]/.test(form.text),
    };
    return this.refusal({ ok: false, error: "ratelimited" }) ?? this.posted(post, { ok: true, ts });
  }
}
