import { setTimeout as sleep } from "node:timers/promises";
import { type AuditStream, auditDue } from "../../../schemas/audit-streams.ts";
import type { Run } from "../../../schemas/audits.ts";
import { type GatewayFact, taskEnded } from "../../../schemas/chat.ts";
import type { Origin } from "../../../schemas/envelope.ts";
import { hasCode, messageOf } from "../../../schemas/errors.ts";
import {
  Aggregates,
  Appender,
  EffectFailure,
  keepTrying,
  Reactor,
  type ReactorKind,
  subjectOf,
} from "../../../streams/index.ts";
import type { Runtime, Service } from "../../runtime/service.ts";
import { appendMessage, taskIdOf } from "../../runtime/tasks.ts";
import { isFinalRefusal } from "../../runtime/vcs.ts";
import type { Runs } from "../runs.ts";
import { assignmentOf, messageIdOf } from "./assignment.ts";
import type { Collector } from "./collector.ts";
import {
  keepTime,
  reachedSlot,
  type Schedule,
  type Slot,
  scheduleKind,
  shard,
} from "./schedule.ts";

/** About a quarter of an hour, which is well within a run's lease. */
const retries = { maxAttempts: 11, firstRetryMs: 1000 };
const attemptMs = 15 * 60_000;
const busyRetryMs = 60_000;

interface Context {
  streams: readonly AuditStream[];
  runs: Runs;
  collector: Collector;
  schedule: Schedule;
  chat: Appender;
}

type Ended = Extract<GatewayFact, { type: typeof taskEnded }>["data"];

/** The slot's run, begun now or before a crash. Nothing if it is over, or not worth waiting for. */
async function runOf({ runs, schedule }: Context, { audit, slot }: Slot, origin: Origin) {
  return runs.start(audit, origin, slot).catch(async (error): Promise<Run | undefined> => {
    if (hasCode(error, "ALREADY_HANDLED")) return undefined;
    if (!hasCode(error, "RUN_IN_FLIGHT")) throw error;
    if ((await reachedSlot(schedule, audit)) !== slot) return undefined;
    throw new EffectFailure(error.message, { afterMs: busyRetryMs });
  });
}

function dueReactor(context: Context): ReactorKind<Slot> {
  const { streams, runs, collector, schedule, chat } = context;
  return {
    name: "audit-schedule",
    stream: "DECISIONS",
    filter: schedule.subjectOf(shard),
    types: [auditDue],
    internal: true,
    leaseMs: attemptMs,
    ...retries,
    plan({ data }) {
      const input = data as Slot;
      return [{ key: messageIdOf(input), target: input.audit, input }];
    },
    async ensure({ key, input }, signal, attempt, cause) {
      const stream = streams.find(({ id }) => id === input.audit);
      const isOvertaken =
        attempt === 1 && (await reachedSlot(schedule, input.audit)) !== input.slot;
      if (!stream || isOvertaken) return "skipped";
      const task = stream.runner === "executor" ? taskIdOf(key) : undefined;
      // Nobody asked for it, and the task may finish only a run that is correlated with it.
      const origin = { ...cause, onbehalfof: undefined, correlationid: task };
      const run = await runOf(context, input, origin);
      if (!run) return "skipped";
      try {
        if (task) await appendMessage(chat, key, origin, assignmentOf(stream, run));
        else await collector.complete(stream, run, { origin, signal });
        return { run: run.run, task };
      } catch (error) {
        if (attempt < retries.maxAttempts && !isFinalRefusal(error)) throw error;
        await runs.abandon(stream.id, run.run, messageOf(error), origin);
        throw new EffectFailure(messageOf(error), "never");
      }
    },
  };
}

/** Ends the run of a task that has ended without finishing it. */
function taskReactor(context: Context): ReactorKind<Pick<Ended, "task" | "state">> {
  return {
    name: "audit-tasks",
    stream: "DECISIONS",
    filter: subjectOf("DECISIONS", "gateway", "0"),
    types: [taskEnded],
    internal: true,
    plan({ data }) {
      const { platform, task, state } = data as Ended;
      return platform === "system" ? [{ key: task, target: task, input: { task, state } }] : [];
    },
    async ensure({ input: { task, state } }, _signal, _attempt, origin) {
      for (const { id: audit } of context.streams) {
        const slot = (await reachedSlot(context.schedule, audit)) ?? "";
        if (taskIdOf(messageIdOf({ audit, slot })) !== task) continue;
        const run = await runOf(context, { audit, slot }, origin);
        const reason = `its task ${task} ended as ${state} without handing in findings`;
        if (run) await context.runs.abandon(audit, run.run, reason, origin);
      }
    },
  };
}

/** Runs each of the streams at its times. */
export function startScheduler(
  { log, logger, draining: signal }: Runtime,
  parts: Pick<Context, "streams" | "runs" | "collector">,
): Service {
  const schedule: Schedule = new Aggregates(log, scheduleKind);
  const context = { ...parts, schedule, chat: new Appender(log, "CHAT") };
  const hasTasks = parts.streams.some(({ runner }) => runner === "executor");
  const reactors = [
    new Reactor(log, dueReactor(context)),
    ...(hasTasks ? [new Reactor(log, taskReactor(context))] : []),
  ];
  const keeping = keepTrying("audit schedule", { logger, signal }, async () => {
    // A reactor starts at the end of the stream, so it must be there before the first slot.
    while (![schedule, ...reactors].every(({ isReady }) => isReady))
      await sleep(20, undefined, { signal });
    await keepTime(schedule, parts.streams, signal);
  });
  // A run reads the repository through the listener, which is about to close.
  signal.addEventListener("abort", () => {
    for (const reactor of reactors) void reactor.stop();
  });
  return {
    assertReady() {
      for (const part of [schedule, ...reactors]) part.assertReady();
    },
    async stop() {
      await Promise.all([keeping, ...reactors.map((reactor) => reactor.stop())]);
      await schedule.stop();
    },
  };
}
