import { compact } from "../../services/records/memory.ts";
import { snapshotStore } from "../../streams/definitions.ts";
import { headOf, project } from "../../streams/index.ts";
import { Snapshots } from "../../streams/snapshots.ts";
import { projectors } from "../../tools/projectors.ts";
import { inWorld, type Swap } from "./ambient.ts";
import { agents, drills, History, runAgent, runChat } from "./clients.ts";
import { makeTrouble } from "./faults.ts";
import { Fleet } from "./fleet.ts";
import { projectedStreams, type Replica } from "./replica.ts";
import { MemoryStore, type Store, schemas } from "./stores.ts";
import { World } from "./world.ts";

const troubleMs = 6000;
/** How long the fleet has, after the last fault, to finish all that it has begun. */
const recoveryMs = 120_000;

/** All that the checkers go by. */
export type Run = Awaited<ReturnType<typeof simulate>>;

interface Options {
  store?: Store;
  /** Changes to the code under test. */
  breakages?: Swap[];
  print?: (line: string) => void;
}

/** A run writes kilobytes, so each byte counts for many on the way to the next snapshot. */
function earlySnapshots(world: World): Swap[] {
  const weight = world.pick([2000, 6000, 20_000]);
  const countBytes = (original) =>
    function (bytes) {
      original.call(this, bytes * weight);
    };
  const load = (original) =>
    async function (masked) {
      const snapshot = await original.call(this, masked);
      if (snapshot) world.count("snapshot loaded");
      return snapshot;
    };
  return [
    [Snapshots.prototype, "countBytes", countBytes],
    [Snapshots.prototype, "load", load],
  ];
}

async function until(world: World, everyMs: number, reached: () => unknown): Promise<boolean> {
  const deadlineMs = world.nowMs + recoveryMs;
  while (!(await reached())) {
    if (world.nowMs > deadlineMs) return false;
    await world.sleep(everyMs);
  }
  return true;
}

/** What shows that a replica still has work to do or to catch up with, if anything does. */
function unfinished({ network }: Fleet, replica: Replica): string | undefined {
  if (replica.dead || replica.missed || !replica.isReady) return `${replica.name} is not ready`;
  const stored = projectedStreams.flatMap((name) => network.jetstream.streams.get(name).messages);
  const lastOn = new Map(stored.map(({ subject, sequence }) => [subject, sequence]));
  for (const { subject, sequence, state } of replica.aggregates) {
    lastOn.set(subject, (lastOn.get(subject) ?? 0) - sequence);
    for (const table of ["waiting", "running", "pending"])
      if (state[table]?.size > 0) return `${subject} still has something ${table}`;
    for (const [id, { fields }] of state.records ?? [])
      if (fields.fix?.lease) return `the lease on ${id} has not lapsed`;
  }
  const behind = [...lastOn].find(([subject, gap]) => gap > 0 && !subject.startsWith("chat."));
  if (behind) return `${replica.name} is behind on ${behind[0]}`;
  const { streams } = network.jetstream;
  const fed = replica.conversations.state.cursor.get("CHAT")?.through.sequence ?? 0;
  if (fed < streams.get("CHAT").last) return "the gateway is behind on CHAT";
  const { info } = streams.get("DECISIONS").consumers.get("reactor-replies-slack");
  if (info.num_pending + info.num_ack_pending > 0) return "the reactor is behind";
}

async function lagging({ world, pool, network }: Fleet): Promise<string | undefined> {
  const { checkpoints = [] } = await world.waitFor(pool.store.dump("live"));
  await world.sleep(0.1);
  const total = (numbers) => numbers.reduce((sum, number) => sum + Number(number), 0);
  const heads = projectedStreams.map((name) => network.jetstream.streams.get(name).last);
  if (total(checkpoints.map(({ sequence }) => sequence)) < total(heads))
    return "the projection is behind";
}

/** Waits until nothing is left to do, and says what is left if that never comes. */
async function settle(fleet: Fleet): Promise<string | undefined> {
  const { world, replicas } = fleet;
  let left: string | undefined;
  const inReplicas = () => replicas.map((replica) => unfinished(fleet, replica)).find(Boolean);
  await until(world, 400, async () => {
    left = inReplicas() ?? (await lagging(fleet)) ?? inReplicas();
    return !left;
  });
  return left;
}

/** By subject, as JSON. A replica compacts when it takes a snapshot, so here all of them do. */
function stateOf(replica: Replica) {
  const aggregates = replica.aggregates.filter(({ sequence }) => sequence > 0);
  const entries = aggregates.map(({ kind, subject, sequence, time, state }) => {
    if (kind === "records") compact(state, time);
    const tables = Object.entries(state).map(([name, rows]) => [name, Object.fromEntries(rows)]);
    return [subject, { sequence, time, ...Object.fromEntries(tables) }];
  });
  return JSON.parse(JSON.stringify(Object.fromEntries(entries)));
}

/** Stops the fleet, and derives its state again: from snapshots, and from the log alone. */
async function derive(fleet: Fleet) {
  const { world, network, pool } = fleet;
  for (const replica of fleet.replicas) world.kill(replica);
  // What is on its way must not change the log any more.
  network.jetstream.store = () => ({});
  const live = fleet.replicas.map(stateOf);
  const load = async () => {
    const replica = fleet.start({ idle: true });
    await until(world, 50, () => replica.isReady);
    return replica;
  };
  const restored = stateOf(await load());
  network.jetstream.streams.get(snapshotStore.name).messages = [];
  const replica = await load();
  await world.call(replica, async () => {
    const { log } = replica;
    for (const stream of projectedStreams) {
      const run = { signal: log.signal, until: (await headOf(log, stream)).last };
      await project({ log, pool, schema: "rebuilt", stream, projectors }, run);
    }
  });
  return { live, restored, replayed: stateOf(replica) };
}

async function play(fleet: Fleet, history: History) {
  const { world, replicas } = fleet;
  fleet.network.latencyMs = world.pick([1, 5, 30]);
  for (let count = world.pick([2, 2, 3]); count > 0; count--) replicas.push(fleet.start());
  await until(world, 50, () => replicas.every(({ isReady }) => isReady));
  await fleet.ask(({ records }) => records.applyClass(drills, { actor: "apikey:admin" }));
  const untilMs = world.nowMs + troubleMs;
  await Promise.all([
    makeTrouble(fleet, untilMs),
    runChat(fleet, history, untilMs),
    ...agents.map((identity) => runAgent(fleet, history, identity, untilMs)),
  ]);
  const left = await settle(fleet);
  return { left, states: await derive(fleet) };
}

/** One run: a fleet works through faults, recovers, and is stopped. The seed decides all of it. */
export async function simulate(seed: number, options: Options = {}) {
  const { store = new MemoryStore(), breakages = [], print } = options;
  const world = new World(seed, print);
  const fleet = new Fleet(world, store);
  const history = new History();
  // Most errors here are expected, and their stacks cost more than the rest of the run.
  const stacks: Swap = [Error, "stackTraceLimit", (limit) => (print ? limit : 0)];
  const swaps = [stacks, ...earlySnapshots(world), ...breakages];
  const { left, states } = await inWorld(fleet.network, swaps, () => play(fleet, history));
  const [live, rebuilt] = await Promise.all(schemas.map((schema) => store.dump(schema)));
  const [records, chat, decisions] = projectedStreams.map((stream) => fleet.events(stream));
  return {
    ...history,
    log: { records, chat, decisions },
    runs: fleet.runs,
    shown: fleet.platform.shown,
    states,
    rows: { live, rebuilt },
    left,
    counts: world.counts,
    trace: world.trace,
  };
}
