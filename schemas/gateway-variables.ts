import { z } from "zod";
import { Duration, durationMs } from "./time.ts";

const secret = (what: string) => z.string().optional().describe(what).meta({ secret: true });
const otherApi = (platform: string) =>
  z.url().optional().describe(`In place of ${platform}'s API.`);

export const GatewayVariables = z.object({
  FLEETLOG_CHAT: z.string().optional().describe("A file of chat settings."),
  FLEETLOG_EXECUTOR_TOKEN: secret("The bearer token for an executor that is an A2A agent."),
  A2A_FIRST_EVENT_GRACE: Duration.transform(durationMs)
    .optional()
    .describe("In place of the chat settings' `firstEventGrace`."),
  SESSION_KV_SALT: z
    .string()
    .trim()
    .optional()
    .describe("The salt of pseudonyms. Give every process the same.")
    .meta({ secret: true }),
  SLACK_APP_TOKEN: secret("Slack's app-level token, for Socket Mode."),
  SLACK_BOT_TOKEN: secret("Slack's bot token."),
  SLACK_API_URL: otherApi("Slack"),
  GOOGLE_CHAT_SUBSCRIPTION: z
    .string()
    .regex(
      /^projects\/[^/]+\/subscriptions\/[^/]+$/,
      "expected projects/PROJECT/subscriptions/NAME",
    )
    .optional()
    .describe("The Pub/Sub subscription of the Google Chat app."),
  GOOGLE_APPLICATION_CREDENTIALS: z
    .string()
    .optional()
    .describe("A service account's key file, where there is no workload identity."),
  GOOGLE_CHAT_API_URL: otherApi("Google Chat"),
  GOOGLE_PUBSUB_API_URL: z
    .url()
    .default("https://pubsub.googleapis.com")
    .describe("Pub/Sub's API."),
  DISCORD_TOKEN: secret("The Discord bot's token."),
  DISCORD_API_URL: otherApi("Discord"),
});
