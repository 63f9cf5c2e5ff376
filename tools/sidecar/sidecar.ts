import { Deadline } from "../../services/runtime/deadline.ts";
import { patiently } from "../client/cycle.ts";
import { Agent, type Client, type RunOptions, run } from "../client/index.ts";
import { type Ask, parseAnswer } from "./protocol.ts";

export interface SidecarOptions extends RunOptions {
  reads: string[];
  writes: string[];
  timeoutMs: number;
  signal: AbortSignal;
}

/** The agent loop, for an agent that knows nothing of records. */
export async function runSidecar(client: Client, ask: Ask, options: SidecarOptions): Promise<void> {
  const { reads, writes, timeoutMs } = options;
  const { spec } = await patiently(options.signal, () => client.getClass(options.className));
  const offered = Object.fromEntries(
    writes.map((field) => {
      const declared = spec.fields[field];
      return [field, { op: declared?.type === "append" ? "append" : "set", ...declared }];
    }),
  );
  const agent = new Agent({
    reads,
    writes,
    async decide(fields, { record: { record, checkpoints }, key, signal }) {
      using deadline = new Deadline(timeoutMs, signal);
      try {
        const question = { record, key, reads, writes: offered, fields, checkpoints };
        return parseAnswer(await ask(question, deadline.signal));
      } catch (error) {
        if (!deadline.signal.aborted || signal.aborted) throw error;
        throw new Error(`the agent did not answer within ${timeoutMs / 1000} s`);
      }
    },
  });
  await run(agent, client, options);
}
