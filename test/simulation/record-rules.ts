import { doubts } from "./clients.ts";
import type { Run } from "./simulate.ts";
import { epochMs } from "./world.ts";

// These go by the log's JSON and by what clients were told. None calls the code that it checks.

/** How far a replica's clock may be from JetStream's while it writes. */
const maxSkewMs = 5000;

export const acceptedIn = ({ log }: Run) =>
  log.records.filter(({ type }) => type === "fleetlog.record.written.v1");

export function* premisesHold(run: Run) {
  const versions = new Map<string, number>();
  for (const { id, record, data } of acceptedIn(run)) {
    const [className, own] = record.split("/");
    const cited = [...(data.based_on ?? [])];
    if (data.expected_version !== undefined) cited.push(`${data.field}@${data.expected_version}`);
    for (const premise of cited) {
      const [, of = own, field, version] = /^(?:(.+)\/)?(.+)@(\d+)$/.exec(premise);
      const actual = versions.get(`${className}/${of} ${field}`) ?? 0;
      if (Number(version) !== actual) yield `${id} stood on ${premise}, which was at ${actual}`;
    }
    const before = versions.get(`${record} ${data.field}`) ?? 0;
    if (data.version !== before + (data.op === "renew" ? 0 : 1))
      yield `${id} took ${record} ${data.field} from version ${before} to ${data.version}`;
    versions.set(`${record} ${data.field}`, data.version);
  }
}

export function* answersAreTrue(run: Run) {
  const accepted = acceptedIn(run);
  for (const { mark, writes, answers } of run.requests) {
    const stored = accepted.filter(({ data }) => data.evidence === mark);
    const versions = stored.map(({ data }) => data.version).join();
    const told = answers
      .at(-1)
      .value?.map(({ version }) => version)
      .join();
    if (stored.length !== 0 && stored.length !== writes.length)
      yield `${mark} had ${writes.length} writes, and the log has ${stored.length}`;
    else if (told !== undefined && told !== versions)
      yield `${mark} was acknowledged as [${told}], and the log has [${versions}]`;
    else if (!told && stored.length > 0 && !mayHaveStood(answers))
      yield `${mark} is in the log, but was answered ${answers.map(({ error }) => error)}`;
  }
}

/** A refusal by the record's rules is final, even after a try that was left in doubt. */
function mayHaveStood(answers): boolean {
  const refused = /STALE|CONFLICT|CLAIMED|LEASE|ARCHIVED/.test(answers.at(-1).error);
  return !refused && answers.some(({ error }) => doubts.includes(error));
}

export function* readsAreFresh(run: Run) {
  const accepted = acceptedIn(run);
  for (const { record, askedAtMs, fields } of run.reads) {
    for (const { data, storedAtMs } of accepted.filter((event) => event.record === record)) {
      const version = fields[data.field]?.version ?? 0;
      if (storedAtMs < askedAtMs && version < data.version)
        yield `a read at ${askedAtMs} ms missed ${record} ${data.field}@${data.version}`;
    }
  }
}

export function* leasesHaveOneHolder(run: Run) {
  const leases = new Map<string, { holder: string; token: number; until: string }>();
  for (const { id, record, actor, time, data, storedAtMs } of acceptedIn(run)) {
    const key = `${record} ${data.field}`;
    const lease = leases.get(key);
    const live = lease !== undefined && lease.until > time;
    if (data.op === "claim" && lease) yield `${id}: ${actor} claimed what ${lease.holder} held`;
    if (data.op === "renew" || data.op === "release") {
      if (!live || lease.holder !== actor || lease.token !== data.expected_version)
        yield `${id}: ${actor} could ${data.op} ${key} without holding it`;
    }
    if (data.op === "lapse") {
      const earlyMs = Date.parse(lease?.until) - epochMs - storedAtMs;
      if (!lease || live || earlyMs > maxSkewMs) yield `${id}: ${key} lapsed ${earlyMs} ms early`;
    }
    const fence = data.based_on?.includes(`fix@${leases.get(`${record} fix`)?.token}`);
    if (fence && leases.get(`${record} fix`).until <= time)
      yield `${id} stood on a lease that had run out`;
    if (data.op === "claim" || data.op === "renew")
      leases.set(key, { holder: actor, token: data.version, until: data.expires_at });
    else leases.delete(key);
  }
}

export function* timeIsSound({ log }: Run) {
  const latest = new Map<string, string>();
  for (const { id, subject, time, storedAtMs } of Object.values(log).flat()) {
    const aheadMs = Date.parse(time) - epochMs - storedAtMs;
    if (aheadMs > maxSkewMs) yield `${id} is dated ${Math.round(aheadMs)} ms after it was stored`;
    // Inputs have their replicas' own times.
    if (subject.startsWith("chat.")) continue;
    if (time < (latest.get(subject) ?? "")) yield `${id} is dated before the event ahead of it`;
    latest.set(subject, time);
  }
}
