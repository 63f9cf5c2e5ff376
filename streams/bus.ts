import { messageOf } from "../schemas/errors.ts";
import { subjectToken } from "./definitions.ts";
import { unavailable } from "./failures.ts";
import type { Log } from "./log.ts";

// Questions and answers between a worker and the gateways. They are not stored: whatever they
// change is an event.

function subjectFor(executor: string, verb: string): string {
  return `fleetlog.executors.${subjectToken(executor)}.${verb}`;
}

export async function askBus<T>(
  log: Log,
  executor: string,
  verb: string,
  question: object,
  timeout: number,
): Promise<T> {
  const reply = await log.session.connection
    .request(subjectFor(executor, verb), JSON.stringify(question), { timeout })
    .catch((error) => {
      throw unavailable(error.code === "503" ? `no gateway serves ${executor}` : error);
    });
  const { answer, error } = reply.json<{ answer: T; error?: string }>();
  if (error) throw new Error(error);
  return answer;
}

/** One replica gets each question. Ends when `signal` fires, and throws if the connection does. */
export async function answerBus(
  log: Log,
  executor: string,
  signal: AbortSignal,
  answer: (verb: string, question: unknown) => Promise<unknown>,
): Promise<void> {
  const { connection, lost } = await log.nextSession(signal);
  const subscription = connection.subscribe(subjectFor(executor, "*"), {
    queue: "gateway",
  });
  const stop = () => subscription.unsubscribe();
  signal.addEventListener("abort", stop);
  try {
    for await (const message of signal.aborted ? [] : subscription) {
      // NATS does not check a reply subject, so an executor could have ours written to a stream.
      if (!message.reply?.startsWith("_INBOX")) continue;
      void (async () => ({
        answer: await answer(message.subject.split(".").at(-1) ?? "", message.json()),
      }))()
        .catch((error) => ({ error: messageOf(error) }))
        .then((reply) => connection.isClosed() || message.respond(JSON.stringify(reply)))
        .catch((error) => log.logger.warn(`answering ${executor}: ${messageOf(error)}`));
    }
  } finally {
    signal.removeEventListener("abort", stop);
  }
  if (!signal.aborted) throw lost.reason ?? unavailable("the connection was lost");
}
