import pRetry from "p-retry";
import {
  agentAnswered,
  agentCalled,
  agentHeard,
  agentStepped,
  type Ending,
  type Entry,
  type Step,
} from "../../schemas/agent.ts";
import { fromUser } from "../../schemas/chat.ts";
import { hasCode } from "../../schemas/errors.ts";
import type { IssuedToken } from "../../schemas/keys.ts";
import { Deadline } from "../runtime/deadline.ts";
import type { OwnApi } from "../runtime/own-api.ts";
import type { Runtime } from "../runtime/service.ts";
import { type Job, TaskEnded } from "../runtime/worker.ts";
import { type Instructions, systemPrompt } from "./instructions.ts";
import { Journal, type Journals } from "./journal.ts";
import { Blocked, type Model } from "./model.ts";
import { type Bounds, type Call, isOvertaken, nextOf } from "./plan.ts";
import { messagesOf } from "./prompt.ts";
import { Toolbox } from "./toolbox.ts";

export interface Agent {
  runtime: Runtime;
  api: OwnApi;
  model: Model;
  journals: Journals;
  instructions: Instructions;
  bounds: Bounds;
  onStep(step: Step): void;
}

/** Rides out a short outage of the log or of another service. */
function patiently<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const passing = [
    "LOG_UNAVAILABLE",
    "OUTCOME_UNKNOWN",
    "OVERLOADED",
    "SERVICE_UNAVAILABLE",
  ] as const;
  return pRetry(work, {
    retries: 8,
    minTimeout: 200,
    signal,
    shouldRetry: ({ error }) => hasCode(error, ...passing),
  });
}

/** One run of one task. */
class Run {
  constructor(
    private readonly agent: Agent,
    private readonly job: Job,
    private readonly journal: Journal,
    private readonly toolbox: Toolbox,
    private readonly traceparent: string | undefined,
  ) {}

  async toTheEnd(): Promise<Ending> {
    const { entries } = this.journal;
    await this.#hear(fromUser(this.job.task));
    const leftMs =
      Date.parse(entries[0]?.time ?? "") + this.agent.bounds.seconds * 1000 - Date.now();
    using overtime = new Deadline(leftMs + 1, this.job.signal);
    for (;;) {
      this.job.signal.throwIfAborted();
      await this.#hear(this.job.takeMessages());
      const next = nextOf(entries, this.agent.bounds, new Date().toISOString());
      if ("end" in next) return next.end;
      const entry =
        "call" in next ? this.#call(next.call, overtime.signal) : this.#ask(overtime.signal);
      await entry.then(
        (made) => this.#add(made),
        (error) => overtime.signal.aborted || Promise.reject(error),
      );
    }
  }

  #add(entry: Entry): Promise<void> {
    return patiently(this.job.signal, () => this.journal.add(entry));
  }

  async #hear(messages: { id: string; text: string }[]): Promise<void> {
    for (const { id, text } of messages) {
      if (this.journal.entries.some((one) => one.type === agentHeard && one.data.message === id))
        continue;
      await this.#add({ type: agentHeard, data: { message: id, text } });
    }
  }

  async #ask(signal: AbortSignal): Promise<Entry> {
    const { runtime, model, instructions, onStep } = this.agent;
    const { job, journal } = this;
    const url = runtime.config.gateway.publicUrl ?? runtime.url();
    const system = systemPrompt(instructions, job.task, url, journal.entries[0]?.time ?? "");
    const span = runtime.tracer?.start(`chat ${model.name}`, {
      kind: "CLIENT",
      parent: this.traceparent,
    });
    const about = {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": model.name,
      "session.id": job.task.context,
    };
    const step = await model
      .ask({
        messages: messagesOf(system, journal.earlier, journal.entries),
        tools: this.toolbox.offered,
        signal,
        traceparent: span?.traceparent ?? this.traceparent,
        onWait: (ms) =>
          ms >= 5000 &&
          job.progress(`The model is busy, so I am waiting ${Math.ceil(ms / 1000)} s.`),
      })
      .catch((error) => {
        span?.end(about, { failed: true });
        throw error;
      });
    span?.end({
      ...about,
      "gen_ai.usage.input_tokens": step.input_tokens,
      "gen_ai.usage.output_tokens": step.output_tokens,
    });
    onStep(step);
    if (step.text.trim() && step.calls.length > 0) await job.progress(step.text);
    return { type: agentStepped, data: step };
  }

  async #call(call: Call, signal: AbortSignal): Promise<Entry> {
    const about = { call: call.index, name: call.request.name };
    const changes = this.toolbox.mayChange(about.name);
    const overtaken = changes && !call.begun && isOvertaken(this.journal.entries);
    const objection = overtaken
      ? {
          text: "Not called, because the person has said something since. Read that, and decide again.",
        }
      : this.toolbox.objection(call);
    if (!objection && changes && !call.begun) await this.#add({ type: agentCalled, data: about });
    const answer = objection ?? (await this.toolbox.call(call, signal));
    return { type: agentAnswered, outcome: answer.error, data: { ...about, ...answer } };
  }
}

async function work(
  agent: Agent,
  job: Job,
  journal: Journal,
  traceparent: string | undefined,
): Promise<Ending> {
  const { task, signal } = job;
  const call = { body: {}, origin: { traceparent }, signal };
  const { token } = await patiently(signal, () =>
    agent.api<IssuedToken>(`/v1/tasks/${task.id}/token`, call),
  );
  const toolbox = await Toolbox.open(agent.runtime.url(), { token, traceparent }, task.id, signal);
  try {
    return await new Run(agent, job, journal, toolbox, traceparent).toTheEnd();
  } catch (error) {
    if (error instanceof Blocked)
      return { state: "failed", text: `I stopped, because ${error.message}` };
    throw error;
  } finally {
    await toolbox.close();
  }
}

export async function runTask(agent: Agent, job: Job): Promise<Ending> {
  const { task, signal } = job;
  const span = agent.runtime.tracer?.start("invoke_agent", {
    parent: task.traceparent,
    record: task.record,
  });
  const traceparent = span?.traceparent ?? task.traceparent;
  let ending: Ending | undefined;
  try {
    const journal = await patiently(signal, () => Journal.open(agent.journals, task, traceparent));
    ending = journal.ending;
    if (ending) return ending;
    const reached = await work(agent, job, journal, traceparent).catch((error): Ending => {
      if (!(signal.reason instanceof TaskEnded)) throw error;
      return { state: "canceled", text: "(This was stopped before it had finished.)" };
    });
    ending = reached;
    await patiently(agent.runtime.draining, () => journal.finish(reached));
    return reached;
  } finally {
    span?.end(
      { "session.id": task.context, "fleetlog.task.id": task.id },
      { failed: ending?.state !== "completed" },
    );
  }
}
