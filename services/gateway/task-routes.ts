import { z } from "zod";
import { BrakeRequest, ExecutorView } from "../../schemas/brakes.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { type Grant, IssuedToken } from "../../schemas/keys.ts";
import { originOf } from "../runtime/http.ts";
import type { Caller } from "../runtime/identity.ts";
import type { Runtime } from "../runtime/service.ts";
import type { Conversations } from "./conversations.ts";
import { countOf } from "./state.ts";

/** With these a task could make a credential that outlives it. */
const neverDelegated: Grant[] = ["keys", "tasks"];

/** A task that it started would be asked for by the executor, and have the executor's roles. */
export function refuseTaskToken({ task }: Caller): void {
  if (task) throw new FleetlogError("FORBIDDEN", "a task's token cannot start or steer a task");
}

export function taskTokenRoute({ http, identity }: Runtime, conversations: Conversations): void {
  const schema = {
    summary: "A token with the rights of whoever asked for a running task, until that ends",
    params: z.object({ task: z.string() }),
    response: { 200: IssuedToken },
  };
  http.post("/v1/tasks/:task/token", { config: { access: "tasks" }, schema }, async (request) => {
    const state = await conversations.freshState();
    const id = request.params.task;
    const task = state.running.get(id) && state.tasks.get(id);
    if (!task) throw new FleetlogError("NOT_FOUND", `no task ${id} is running`);
    const { context, pullRequest } = task;
    const asker = task.platform === "system" ? undefined : task.identity;
    const record = state.sessions.get(task.conversation)?.record;
    const origin = { ...originOf(request), onbehalfof: asker, correlationid: id };
    const traceparent = request.headers.traceparent ? origin.traceparent : task.traceparent;
    const { deadline, answerWithin } = conversations.limits;
    return identity.issue(
      {
        identity: request.caller.identity,
        grants: task.grants.filter((grant) => !neverDelegated.includes(grant)),
        task: { id, asker, context, record, pullRequest, traceparent },
        ttlMs: 2 * deadline + answerWithin,
      },
      origin,
    );
  });
}

export function withdrawEndedTokens({ identity }: Runtime, conversations: Conversations) {
  // Another replica may have started the task a moment ago.
  const hasEnded = async (id: string) =>
    !conversations.state.running.get(id) && !(await conversations.freshState()).running.get(id);
  return identity.withdrawEnded(hasEnded, { actor: "fleetlog:gateway" });
}

export function executorRoutes({ http }: Runtime, conversations: Conversations): void {
  const config = { access: "operate" } as const;
  const response = { 200: ExecutorView };
  const view = async () => {
    const state = await conversations.freshState();
    return {
      name: conversations.limits.executor,
      paused: state.paused.get("executor") ?? null,
      waiting: countOf(state, "waiting") + countOf(state, "held"),
      running: countOf(state, "running"),
    };
  };
  http.get(
    "/v1/executor",
    { config, schema: { summary: "The executor's load and brake", response } },
    view,
  );
  for (const [verb, summary] of [
    ["pause", "Stop the tasks in hand, and start no more"],
    ["resume", "Start tasks again"],
  ]) {
    const schema = { summary, body: BrakeRequest, response };
    http.post(`/v1/executor/${verb}`, { config, schema }, async ({ body, caller }) => {
      await conversations.execute({ pause: verb === "pause", by: caller.identity, why: body?.why });
      return view();
    });
  }
}
