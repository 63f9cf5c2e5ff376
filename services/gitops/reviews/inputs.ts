import { setTimeout as sleep } from "node:timers/promises";
import type { ManagedRepository } from "../../../schemas/repositories.ts";
import { elapsedMs } from "../../../schemas/time.ts";
import { type FedInput, Feeder } from "../../../streams/index.ts";
import { managedInputOf } from "../../runtime/github-inputs.ts";
import { gitopsActor, shard } from "../conventions.ts";
import type { Sighting } from "./decide.ts";
import { type Desk, unlessGone } from "./desk.ts";
import { exclusionOf, signOf, statusLabels } from "./scope.ts";

const maxIdleMs = 2 * 3_600_000;
const sweepEveryMs = 10 * 60_000;
const origin = { actor: gitopsActor };

/** Gives the aggregate the GITHUB stream, from its cursor on. */
export async function feed(desk: Desk, managed: readonly ManagedRepository[], signal: AbortSignal) {
  // The feed never waits for GitHub. Until our login is known, admission sorts out the mentions.
  const logins = new Map<string, string | undefined>();
  const loginIn = (repository: string) => {
    if (logins.has(repository)) return logins.get(repository);
    logins.set(repository, undefined);
    desk.vcs("identity", { repository }, { signal }).then(
      ({ login }) => logins.set(repository, login),
      () => logins.delete(repository),
    );
    return undefined;
  };
  const sight = ({ position, input: event }: FedInput): Sighting => {
    const input = event && managedInputOf(event, managed);
    const sign = input && signOf(input, desk.settings, loginIn(input.repository));
    return { position, id: event?.id, sign };
  };
  const cursor = (await desk.reviews.read(shard))?.state.cursor.get("GITHUB");
  await new Feeder(desk.reviews.log, "GITHUB").run(cursor, signal, (inputs, logId) =>
    desk.execute({ logId, sightings: inputs.map(sight) }, origin, inputs.at(-1)?.input?.time),
  );
}

/** Finds the issues that were claimed, here or by anyone, and then left. */
export async function sweepStalled(desk: Desk, repository: string, signal: AbortSignal) {
  for (;;) {
    const wanted = { repository, labels: [statusLabels.working] };
    const listed = await unlessGone(desk.vcs("issue-list", wanted, { signal }));
    for (const issue of listed?.issues ?? []) {
      const { number, updated_at: idleSince } = issue;
      if (exclusionOf(issue, { claimed: true })) continue;
      if (elapsedMs(idleSince, new Date().toISOString()) <= maxIdleMs) continue;
      await desk.execute({ stalled: { repository, number }, idleSince }, origin);
    }
    await sleep(sweepEveryMs, undefined, { signal });
  }
}
