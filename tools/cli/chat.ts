import { randomBytes } from "node:crypto";
import { createInterface } from "node:readline";
import type { ConsoleReplies } from "../../schemas/chat.ts";
import { Client } from "../client/client.ts";
import { inert, note, print } from "./output.ts";
import { type Common, connection } from "./program.ts";

const isBusy = ({ task }: ConsoleReplies) =>
  task?.state === "submitted" || task?.state === "working";

/** With words, one message; otherwise a line at a time. It ends when nothing more is coming. */
export async function chatCommand(
  words: string[],
  options: Common & { session?: string },
): Promise<void> {
  const { url, token } = connection(options);
  const { session = randomBytes(6).toString("hex") } = options;
  // The first call fails at once if there is no server. Later ones ride out a restart.
  let seen = await new Client(url, { token, retryForMs: 0 }).chatReplies(session);
  const client = new Client(url, { token, retryForMs: 30_000 });
  const show = async (wait: number) => {
    const now = await client.chatReplies(session, { after: seen.last, wait });
    const fresh = now.replies.filter(({ number }) => number > seen.last);
    if (now.last >= seen.last) seen = now;
    for (const reply of fresh)
      await print(options.json ? JSON.stringify(reply) : inert(reply.text));
  };
  const interactive = words.length === 0 && process.stdin.isTTY;
  if (interactive) {
    note(`Session ${session}. Say help, status or stop; Ctrl-D leaves.`);
    const follow = async () => {
      for (;;) await show(20);
    };
    follow().catch((error) => {
      note(error.message);
      process.exit(1);
    });
  }
  for await (const line of words.length > 0 ? [words.join(" ")] : createInterface(process.stdin)) {
    if (!line.trim()) continue;
    await client.chat(session, line);
    if (interactive) continue;
    for (await show(0); isBusy(seen);) await show(20);
  }
  if (interactive) process.exit();
  if (seen.task?.state === "input-required")
    note(`To answer: fleetlog chat --session ${session} ANSWER`);
  if (seen.task && ["failed", "rejected"].includes(seen.task.state)) process.exitCode = 1;
}
