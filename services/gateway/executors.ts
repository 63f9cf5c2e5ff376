import { z } from "zod";
import type { Assignment, GatewayConfig } from "../../schemas/chat.ts";
import { answerBus, keepTrying } from "../../streams/index.ts";
import type { OwnApi } from "../runtime/own-api.ts";
import type { Runtime } from "../runtime/service.ts";
import { work } from "../runtime/worker.ts";
import { builtIn } from "./built-in.ts";
import type { Conversations } from "./conversations.ts";
import { Dispatch } from "./dispatch.ts";

const Next = z.object({
  poll: z.string().max(100),
  repeated: z.boolean(),
  resumable: z.boolean().optional(),
});
const Sync = z.object({ task: z.string(), run: z.int(), heard: z.int().min(0) });

export function executorName({ executor }: GatewayConfig): string {
  return !executor ? "built-in" : "url" in executor ? "url" : `bus:${executor.bus}`;
}

/** Serves the configured executor until the process drains. */
export async function serveExecutor(
  runtime: Runtime,
  { executor, maxInFlight }: GatewayConfig,
  conversations: Conversations,
): Promise<void> {
  const { log, logger, draining: signal } = runtime;
  const port = new Dispatch(conversations, conversations.limits.executor, signal);
  if (executor && "bus" in executor) {
    const answer = (verb: string, question: unknown) =>
      verb === "next" ? port.next(Next.parse(question)) : port.sync(Sync.parse(question));
    return keepTrying(`serving ${executor.bus}`, { logger, signal }, () =>
      answerBus(log, executor.bus, signal, answer),
    );
  }
  const apis = new Map<string, OwnApi>();
  const apiOf = ({ identity, grants }: Assignment) =>
    apis.getOrInsertComputed(`${grants} ${identity}`, () => runtime.ownApi(identity, grants));
  const handler = executor
    ? (await import("./remote.ts")).remoteExecutor(
        executor.url,
        runtime.config.gateway.executorToken,
      )
    : builtIn(apiOf);
  await work(port, handler, { concurrency: maxInFlight, logger, signal, abandoned: signal });
}
