import type { Fleet } from "./fleet.ts";
import type { Replica } from "./replica.ts";

/** The highest chance of each, at each opportunity. */
const mishaps = {
  "lost ack": 0.08,
  "lost commit": 0.04,
  "late commit": 0.06,
  "lost answer": 0.01,
  "lost delivery": 0.01,
  "lost consumer ack": 0.05,
  "Postgres cut": 0.02,
  "lost Postgres commit ack": 0.1,
  "lost post ack": 0.4,
  "rate limit": 0.2,
  "repeated input": 0.5,
};

const linksOf = ({ network }: Fleet, replica: Replica) =>
  [...network.links].filter(({ process }) => process === replica);

const blows: Record<string, (fleet: Fleet, replica: Replica) => void> = {
  crash(fleet, replica) {
    const { world, replicas } = fleet;
    world.kill(replica);
    world.after(world.between(50, 3000), world.outside, () => {
      replicas[replicas.indexOf(replica)] = fleet.start();
    });
  },
  /** The longest outlasts every lease. */
  freeze({ world }, replica) {
    world.freeze(replica, world.pick([300, 1500, 4000, 18_000]) * world.between(1, 1.2));
  },
  /** By less than a replica may be off and still write, or by far more. */
  "clock jump"({ world }, replica) {
    const skewMs = world.pick([2000, 4900, 60_000, 3_600_000]) * world.between(-1, 1);
    replica.skewMs = skewMs;
    world.after(world.between(1, 3000), world.outside, () => {
      if (replica.skewMs === skewMs) replica.skewMs = 0;
    });
  },
  "stalled connection"(fleet, replica) {
    const { world } = fleet;
    for (const link of linksOf(fleet, replica))
      link.stall(world.pick(["up", "down"]), world.pick([300, 2000, 10_000]) * world.random());
  },
  "cut connection"(fleet, replica) {
    for (const link of linksOf(fleet, replica)) link.close();
  },
  "NATS restart"({ network }) {
    for (const link of network.links) link.close();
    network.jetstream.restart();
  },
};

export const faultNames = [...Object.keys(mishaps), ...Object.keys(blows)];

/** Each run has some kinds of fault and not others, so that the loud ones do not hide the rest. */
export async function makeTrouble(fleet: Fleet, untilMs: number): Promise<void> {
  const { world, network, replicas } = fleet;
  for (const [name, rate] of Object.entries(mishaps))
    if (world.random() < 0.5) world.rates[name] = rate * world.random();
  const chosen = Object.keys(blows).filter(() => world.random() < 0.5);
  const strike = (replica: Replica) => {
    const name = world.pick(chosen);
    if (!name || replica.dead || replica.missed) return;
    world.fault(name, replica.name);
    blows[name](fleet, replica);
  };
  // The worst moment is the one between a commit and its ack.
  network.jetstream.onStored = ({ process }) => {
    if (world.random() < 0.02) strike(process as Replica);
  };
  while (world.nowMs < untilMs) {
    await world.sleep(world.between(100, 3000));
    strike(world.pick(replicas));
  }
  world.rates = {};
  network.jetstream.onStored = () => {};
}
