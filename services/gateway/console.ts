import { hash } from "node:crypto";
import { z } from "zod";
import { ConsoleMessage, ConsoleReplies } from "../../schemas/chat.ts";
import { hasCode } from "../../schemas/errors.ts";
import { KeyName } from "../../schemas/keys.ts";
import { Deadline } from "../runtime/deadline.ts";
import { originOf } from "../runtime/http.ts";
import type { Runtime } from "../runtime/service.ts";
import { endOfResponse } from "../runtime/streaming.ts";
import type { Conversations } from "./conversations.ts";
import type { GatewayMetrics } from "./metrics.ts";
import type { GatewayState } from "./state.ts";
import { refuseTaskToken } from "./task-routes.ts";

const params = z.object({ session: KeyName });

function repliesIn(state: GatewayState, conversation: string, after: number): ConsoleReplies {
  const { replies: last = 0, recent = [], task: id = "" } = state.sessions.get(conversation) ?? {};
  const numbered = recent.map((reply, index) => ({
    number: last - recent.length + index + 1,
    ...reply,
  }));
  const task = state.tasks.get(id);
  return {
    replies: numbered.filter(({ number }) => number > after),
    last,
    task: task ? { id, state: task.state } : null,
  };
}

/** The chat that `fleetlog chat` uses. Each caller's sessions are their own. */
export function consoleRoutes(
  { http, draining }: Runtime,
  conversations: Conversations,
  metrics: GatewayMetrics,
): void {
  const conversationOf = (identity: string, session: string) => `console:${identity} ${session}`;

  http.post(
    "/v1/chat/:session/messages",
    {
      schema: {
        summary: "Say something. A repeated id says nothing again.",
        params,
        body: ConsoleMessage,
        response: { 200: z.object({ task: z.string().nullable() }) },
      },
    },
    async (request, reply) => {
      const {
        caller,
        params: { session },
        body: { id: own, text },
      } = request;
      const conversation = conversationOf(caller.identity, session);
      const id = `console/${hash("sha256", `${conversation}\n${own}`).slice(0, 32)}`;
      const message = {
        conversation,
        address: { platform: "console" as const, channel: session },
        text,
        grants: [...caller.grants],
      };
      refuseTaskToken(request.caller);
      await conversations.receive(id, originOf(request), message).catch((error) => {
        if (!hasCode(error, "OUTCOME_UNKNOWN")) metrics.notTaken();
        throw error;
      });
      const { task = null } = await conversations.until(
        id,
        endOfResponse(reply.raw, draining),
        ({ handled }) => handled.get(id),
      );
      return { task };
    },
  );

  const querystring = z.strictObject({
    after: z.coerce.number().int().min(0).default(0),
    wait: z.coerce.number().min(0).max(25).default(0),
  });
  http.get(
    "/v1/chat/:session/replies",
    {
      schema: {
        summary: "The replies after a number, waiting up to `wait` seconds for one",
        params,
        querystring,
        response: { 200: ConsoleReplies },
      },
    },
    async ({ caller, params: { session }, query: { after, wait } }, reply) => {
      const conversation = conversationOf(caller.identity, session);
      await conversations.freshState();
      using deadline = new Deadline(wait * 1000, endOfResponse(reply.raw, draining));
      const moved = ({ sessions }: GatewayState) =>
        (sessions.get(conversation)?.replies ?? 0) !== after;
      await conversations.until(conversation, deadline.signal, moved).catch(() => {});
      return repliesIn(conversations.state, conversation, after);
    },
  );
}
