import assert from "node:assert/strict";
import { discordAdapter } from "../../../services/gateway/discord.ts";
import { googleChatAdapter } from "../../../services/gateway/google-chat.ts";
import { slackAdapter } from "../../../services/gateway/slack.ts";
import { Discord } from "../../support/chat/discord.ts";
import { Google } from "../../support/chat/google.ts";
import { Slack } from "../../support/chat/slack.ts";
import { eventually } from "../../support/eventually.ts";
import { cleanup, logger, scratchFolder } from "../../support/servers.ts";

const adapters = {
  slack: ({ SLACK_API_URL: apiUrl }) =>
    slackAdapter({ appToken: "xapp-test", botToken: "xoxb-test", apiUrl }, { logger }),
  discord: ({ DISCORD_API_URL: apiUrl }) => discordAdapter({ token: "test", apiUrl }, { logger }),
  googlechat: (env) =>
    googleChatAdapter(
      {
        subscription: env.GOOGLE_CHAT_SUBSCRIPTION,
        keyFile: env.GOOGLE_APPLICATION_CREDENTIALS,
        apiUrl: env.GOOGLE_CHAT_API_URL,
        pubsubUrl: env.GOOGLE_PUBSUB_API_URL,
      },
      { logger },
    ),
};

describe("listening", () => {
  const defer = cleanup();
  const becomes = (look, expected) => eventually(() => assert.deepEqual(look(), expected));

  /** `begin` is given the stand-in as the adapter begins to connect. */
  async function listen(kind, begin = (_chat) => {}) {
    const chat = await kind.start(defer, await scratchFolder(defer));
    const stop = new AbortController();
    const [taken, states] = [[], []];
    const ended = adapters[chat.platform](chat.env)
      .listen(
        async (message) => void taken.push(message),
        stop.signal,
        (up) => states.push(up),
      )
      .catch((error) => error);
    defer(() => stop.abort() ?? ended);
    begin(chat);
    return { chat, stop, taken, states, ended, up: () => becomes(() => states.at(-1), true) };
  }

  for (const kind of [Slack, Google, Discord]) {
    it(`to ${kind.name} ends when it is stopped while it connects`, async () => {
      const { stop, ended } = await listen(kind);
      stop.abort();
      await ended;
    });
  }

  for (const reason of ["warning", "refresh_requested"]) {
    it(`to Slack opens the next socket on a ${reason}, and still hears the old one`, async () => {
      const { chat, taken, up } = await listen(Slack);
      await up();
      chat.send({ type: "disconnect", reason });
      await becomes(() => chat.sockets.clients.size, 2);
      chat.say("on the old", { mention: false });
      await becomes(() => chat.unacknowledged.size, 0);
      chat.send({ type: "disconnect", reason: "refresh_requested" });
      await becomes(() => chat.sockets.clients.size, 1);
      chat.say("on the new", { mention: false });
      await becomes(
        () => [...new Set(taken.map(({ text }) => text))],
        ["on the old", "on the new"],
      );
    });
  }

  for (const reason of ["warning", "link_disabled"]) {
    it(`to Slack ends on a ${reason} when no socket can be had, and leaves none open`, async () => {
      const { chat, ended, up } = await listen(Slack);
      await up();
      chat.errors["apps.connections.open"] = "invalid_auth";
      chat.send({ type: "disconnect", reason });
      await ended;
      await becomes(() => chat.sockets.clients.size, 0);
    });
  }

  it("to Slack acknowledges an envelope with no payload", async () => {
    const { chat, up } = await listen(Slack);
    await up();
    chat.unacknowledged.set("bare", {});
    chat.send({ type: "events_api", envelope_id: "bare" });
    await becomes(() => chat.unacknowledged.size, 0);
  });

  it("to Google Chat takes the mention that adds the app, and no other event's message", async () => {
    const { taken } = await listen(Google, (chat) => {
      for (const type of ["CARD_CLICKED", "ADDED_TO_SPACE", "MESSAGE"]) chat.say(type, { type });
    });
    await becomes(() => taken.map(({ text }) => text), ["ADDED_TO_SPACE", "MESSAGE"]);
  });

  it("to Discord tells a thread from a channel, and is down until it has resumed", async () => {
    const { chat, taken, states, up } = await listen(Discord);
    await up();
    for (const channel_type of [0, 11, undefined]) chat.say("hello", { thread: "7", channel_type });
    await becomes(() => taken.map(({ address }) => address.thread), [undefined, "7", "7"]);
    for (const socket of chat.sockets.clients) socket.terminate();
    await becomes(() => states, [true, false, true]);
  });
});
