import type { Command } from "commander";
import type { ExecutorView, Pause, ReactorView, StuckEffect } from "../../schemas/brakes.ts";
import { ApiError, type Client } from "../client/client.ts";
import { note, show, table } from "./output.ts";
import { type Common, clientCommand, connect } from "./program.ts";

type Options = Common & { why?: string; all?: boolean };

const executor = "executor";

function pauseLine(paused: Pause | null): string {
  return paused
    ? `paused by ${paused.by} at ${paused.at}${paused.why ? `: ${paused.why}` : ""}`
    : "running";
}

/** The reactors' brakes must work where no gateway does. */
async function executorOf(client: Client): Promise<ExecutorView | null> {
  return client.call<ExecutorView>({ path: "/v1/executor" }).catch((error) => {
    if (!(error instanceof ApiError) || !["NOT_FOUND", "SERVICE_UNAVAILABLE"].includes(error.code))
      throw error;
    note(`The executor is left out, since no gateway answers (${error.code}).`);
    return null;
  });
}

async function statusOf(client: Client) {
  const { reactors } = await client.call<{ reactors: ReactorView[] }>({ path: "/v1/reactors" });
  return { executor: await executorOf(client), reactors };
}

async function status(options: Common): Promise<void> {
  await show(options, await statusOf(connect(options)), (all) =>
    table(
      ["NAME", "WAITING", "STUCK", "STATE"],
      [
        ...(all.executor
          ? [[executor, all.executor.waiting, "", pauseLine(all.executor.paused)]]
          : []),
        ...all.reactors.map((one) => [one.name, one.pending, one.stuck, pauseLine(one.paused)]),
      ],
    ),
  );
}

async function brake(verb: string, names: string[], options: Options): Promise<void> {
  if (names.length > 0 === Boolean(options.all)) {
    throw new Error(`name what to ${verb}, or say --all; fleetlog brakes lists the names`);
  }
  const client = connect(options);
  const known = options.all ? await statusOf(client) : undefined;
  const every = [
    ...(known?.executor ? [executor] : []),
    ...(known?.reactors.map(({ name }) => name) ?? []),
  ];
  for (const name of [...names, ...every]) {
    const path = name === executor ? "/v1/executor" : `/v1/reactors/${encodeURIComponent(name)}`;
    await client.call({ method: "POST", path: `${path}/${verb}`, body: { why: options.why } });
  }
  await status(options);
}

async function listEffects(options: Common): Promise<void> {
  const { effects, total } = await connect(options).call<{ effects: StuckEffect[]; total: number }>(
    { path: "/v1/effects" },
  );
  const rows = effects.map((one) => [
    one.reactor,
    one.key,
    one.attempts,
    one.retry_at ?? "given up",
    one.reason,
  ]);
  await show(options, effects, () =>
    total === 0
      ? "No effect is stuck."
      : table(["REACTOR", "KEY", "ATTEMPTS", "NEXT TRY", "REASON"], rows),
  );
  if (total > effects.length) note(`These are the first ${effects.length} of ${total}.`);
}

function effectCommands(effects: Command): void {
  clientCommand(effects, "list", "list those that are failing, or were given up").action(
    listEffects,
  );
  const verbs = {
    retry: "try one again now",
    skip: "drop one for good, so that those behind it go on",
  };
  for (const [verb, description] of Object.entries(verbs)) {
    clientCommand(effects, verb, description)
      .arguments("<reactor> <key>")
      .option("--why <text>", "for the log")
      .action(async (reactor: string, key: string, options: Options) => {
        const path = `/v1/reactors/${encodeURIComponent(reactor)}/${verb}`;
        await connect(options).call({ method: "POST", path, body: { key, why: options.why } });
        await show(
          options,
          { reactor, key },
          () => `${verb === "retry" ? "Trying" : "Skipped"} ${key}.`,
        );
      });
  }
}

async function listParked(options: Common): Promise<void> {
  const { parked } = await connect(options).call<{ parked: Record<string, unknown>[] }>({
    path: "/v1/parked",
  });
  const rows = parked.map((one) => [
    `${one.stream}:${one.sequence}.${one.index}`,
    one.type,
    one.reason,
  ]);
  await show(options, parked, () =>
    parked.length === 0 ? "No event is parked." : table(["POSITION", "TYPE", "REASON"], rows),
  );
}

function parkedCommands(parked: Command): void {
  clientCommand(parked, "list", "list them").action(listParked);
  clientCommand(parked, "retry", "try them all again, in order, by a rebuild").action(
    async (options: Common) => {
      for await (const { fraction } of connect(options).rebuild())
        note(`${Math.floor(fraction * 100)}%`);
      await listParked(options);
    },
  );
  clientCommand(parked, "skip", "accept that one stays out of SQL, and stop counting it")
    .argument("<position>", "such as RECORDS:41.0")
    .option("--why <text>", "for the log")
    .action(async (position: string, options: Options) => {
      const [, stream, sequence, index] = /^(\w+):(\d+)\.(\d+)$/.exec(position) ?? [];
      if (!stream) throw new Error(`expected a position such as RECORDS:41.0, not ${position}`);
      const body = { stream, sequence: Number(sequence), index: Number(index), why: options.why };
      await connect(options).call({ method: "POST", path: "/v1/parked/skip", body });
      await show(options, body, () => `Skipped ${position}. It is still in the log.`);
    });
}

export function brakesCommands(program: Command): void {
  clientCommand(
    program,
    "brakes",
    "list the executor and the reactors, and which are paused",
  ).action(status);
  const verbs = { pause: "stop the executor or a reactor from acting", resume: "let it act again" };
  for (const [verb, description] of Object.entries(verbs)) {
    clientCommand(program, verb, description)
      .argument("[name...]", "executor, or a reactor")
      .option("--all", "the executor and every reactor")
      .option("--why <text>", "for the log")
      .action((names: string[], options: Options) => brake(verb, names, options));
  }
  effectCommands(program.command("effects").description("what reactors could not carry out"));
  parkedCommands(
    program.command("parked").description("events that could not be projected into SQL"),
  );
}
