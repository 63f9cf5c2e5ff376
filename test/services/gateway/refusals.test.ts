import assert from "node:assert/strict";
import { discordAdapter } from "../../../services/gateway/discord.ts";
import { slackAdapter } from "../../../services/gateway/slack.ts";
import { Discord } from "../../support/chat/discord.ts";
import { Slack } from "../../support/chat/slack.ts";
import { cleanup } from "../../support/servers.ts";

describe("what a platform refuses for good", () => {
  const defer = cleanup();
  const warnings = [];
  const context = { logger: { warn: (line) => warnings.push(line) } };
  const messageTo = ({ platform, channel }) => ({
    ...{ key: "one", text: "an incident", repeated: false },
    address: { platform, channel },
  });

  it("on Discord, costs an incident its thread and a task its reaction, and is not tried again", async () => {
    const discord = await Discord.start(defer);
    const adapter = discordAdapter({ token: "test", apiUrl: discord.env.DISCORD_API_URL }, context);
    const message = messageTo(discord);
    discord.forbidden = ["threads", "reactions"];
    assert.deepEqual(await adapter.post({ ...message, startsThread: true }), {});
    await adapter.react(message.address, "200000000000000001", "", "question");
    assert.deepEqual(discord.texts(), ["an incident"]);
    assert.deepEqual(warnings.splice(0), [
      "Discord: Missing Permissions; give the bot Create Public Threads",
      "Discord, on a reaction: Missing Permissions",
    ]);
  });

  it("on Slack, is given up, while a channel that the app may yet join is tried again", async () => {
    const slack = await Slack.start(defer);
    const settings = {
      appToken: "xapp-test",
      botToken: "xoxb-test",
      apiUrl: slack.env.SLACK_API_URL,
    };
    const adapter = slackAdapter(settings, context);
    const message = messageTo(slack);
    const retryAfter = (code) => {
      slack.errors["chat.postMessage"] = code;
      return adapter.post(message).catch(({ retry = "as usual" }) => retry);
    };
    assert.equal(await retryAfter("restricted_action_thread_locked"), "never");
    assert.equal(await retryAfter("cannot_reply_to_message"), "never");
    assert.equal(await retryAfter("not_in_channel"), "as usual");
    slack.errors["reactions.add"] = "missing_scope";
    await adapter.react(message.address, "1.0", "", "question");
    assert.deepEqual(warnings.splice(0), ["Slack, on a reaction: missing_scope"]);
  });
});
