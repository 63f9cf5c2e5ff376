import { Counter, Histogram, type Registry } from "prom-client";
import { agentExecutor, agentIdentity, type Step } from "../../schemas/agent.ts";
import { Aggregates, Reactor } from "../../streams/index.ts";
import { busPort } from "../runtime/port.ts";
import { allOf, type Runtime, type Service } from "../runtime/service.ts";
import { work } from "../runtime/worker.ts";
import { readInstructions } from "./instructions.ts";
import { journalKind } from "./journal.ts";
import type { Model } from "./model.ts";
import { type Agent, runTask } from "./run.ts";
import { triggers } from "./triggers.ts";

function stepMetrics(registry: Registry): (step: Step) => void {
  const registers = [registry];
  const tokens = new Counter({
    name: "fleetlog_agent_tokens_total",
    help: "Tokens that the built-in agent has used.",
    labelNames: ["model", "kind"],
    registers,
  });
  const seconds = new Histogram({
    name: "fleetlog_agent_step_duration_seconds",
    help: "The time that the model took for an answer.",
    buckets: [0.5, 1, 2.5, 5, 10, 30, 60, 180],
    registers,
  });
  return ({ model, input_tokens, output_tokens, duration_ms }) => {
    tokens.inc({ model, kind: "input" }, input_tokens);
    tokens.inc({ model, kind: "output" }, output_tokens);
    seconds.observe(duration_ms / 1000);
  };
}

/** A worker on the bus like any other, but one whose tasks another copy can take up. */
export async function serveAgent(runtime: Runtime, model: Model): Promise<Service> {
  const { log, logger, draining: signal } = runtime;
  const settings = runtime.config.agent;
  const instructions = await readInstructions(settings.FLEETLOG_AGENT_INSTRUCTIONS);
  const agent: Agent = {
    runtime,
    model,
    instructions,
    api: runtime.ownApi(agentIdentity, ["tasks"]),
    journals: new Aggregates(log, journalKind),
    bounds: {
      steps: settings.FLEETLOG_AGENT_MAX_STEPS,
      tokens: settings.FLEETLOG_AGENT_MAX_TOKENS,
      seconds: settings.FLEETLOG_AGENT_MAX_SECONDS,
    },
    onStep: stepMetrics(runtime.metrics),
  };
  const fix =
    "check FLEETLOG_MODEL_URL (it usually ends in /v1), FLEETLOG_MODEL and FLEETLOG_MODEL_KEY";
  runtime.doctor.add({ name: "model", live: true, fix, run: (signal) => model.check(signal) });
  const options = {
    concurrency: settings.FLEETLOG_AGENT_CONCURRENCY,
    resumable: true,
    logger,
    signal,
    abandoned: signal,
  };
  const working = log.nextSession(signal).then(
    () => work(busPort(log, agentExecutor), (job) => runTask(agent, job), options),
    () => {},
  );
  return allOf([
    ...triggers(runtime, instructions).map((kind) => new Reactor(log, kind)),
    {
      assertReady: () => agent.journals.assertReady(),
      stop: () => working.then(() => agent.journals.stop()),
    },
  ]);
}
