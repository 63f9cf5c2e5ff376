import { setImmediate as nextTurn } from "node:timers/promises";
import { nuid } from "nats";
import { type Envelope, type Origin, type StreamName, streamNames } from "../schemas/envelope.ts";
import { FleetlogError } from "../schemas/errors.ts";
import { type MaskRequest, type MaskResult, type Spot, secretMasked } from "../schemas/masks.ts";
import { classDefined } from "../schemas/record-events.ts";
import { type Commit, decodeBatch, stamp } from "./commit.ts";
import { maxCommitBytes } from "./definitions.ts";
import type { Log } from "./log.ts";
import { headOf } from "./lookups.ts";
import { covered, currentMasks, maskSubject } from "./masks.ts";
import { payloadsOf } from "./payloads.ts";
import { publish } from "./publish.ts";
import { readCommits } from "./read.ts";

const maxOccurrences = 100_000;
const rangesPerSpot = 1000;
/** Until a mask is there, a service may copy the secret into a new event. */
const maxPasses = 5;

const backslash = 0x5c;

/** As it stands in JSON, and in JSON that is kept as text. A file's line ends may have changed. */
export function spellingsOf(secret: string): Buffer[] {
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  const once = [secret, secret.replaceAll("\r\n", "\n")].map(escaped);
  return [...new Set([...once, ...once.map(escaped)])].map((text) => Buffer.from(text));
}

/** Where the secret is in some JSON. What starts in the middle of an escape is other text. */
export function rangesOf(json: Buffer, spellings: Buffer[]): Spot["ranges"] {
  const ranges: Spot["ranges"] = [];
  for (const spelling of spellings) {
    let aligned = 0;
    for (let at = json.indexOf(spelling); at >= 0; at = json.indexOf(spelling, aligned)) {
      while (aligned < at) {
        if (json[aligned] !== backslash) aligned += 1;
        else aligned += json[aligned + 1] === 0x75 ? 6 : 2;
      }
      if (aligned > at) continue;
      ranges.push([at, spelling.length]);
      aligned += spelling.length;
    }
  }
  return ranges;
}

/** The properties of data that decisions go by. */
const deciding = new Set([
  ...["as", "based_on", "conversation", "decision", "field", "gate", "key", "kind", "log_id"],
  ...["op", "platform", "scope", "source", "spots", "state", "target", "task"],
]);

/** All of an event that must stay as it is, if the log is to mean what it did. */
function skeletonOf(event: Envelope | Error): unknown {
  if (event instanceof Error) return null;
  if (event.type === classDefined || event.source === "fleetlog/keys") return event;
  const { data, ...envelope } = event;
  const properties = typeof data === "object" ? Object.entries(data ?? {}) : [];
  return [envelope, properties.map(([name, value]) => (deciding.has(name) ? [name, value] : name))];
}

function assertMaskable(
  commit: Commit,
  skeleton: (json: Buffer) => unknown,
  ...versions: Buffer[]
) {
  if (new Set(versions.map((json) => JSON.stringify(skeleton(json)))).size === 1) return;
  const message =
    `at ${commit.stream}:${commit.sequence} that text is part of a name, an id, a number or a ` +
    "class, which a mask would break. Nothing more was masked; give a longer piece of text";
  throw new FleetlogError("NOT_MASKABLE", message);
}

function parses(json: Buffer): boolean {
  try {
    JSON.parse(json.toString());
    return true;
  } catch {
    return false;
  }
}

async function spotsIn(log: Log, commit: Commit, spellings: Buffer[]): Promise<Spot[]> {
  const { stream, subject, sequence } = commit;
  const spots: Spot[] = [];
  const search = (json: Buffer, skeleton: (json: Buffer) => unknown, payload?: string) => {
    const ranges = rangesOf(json, spellings);
    if (ranges.length > 0) assertMaskable(commit, skeleton, json, covered(json, [{ ranges }]));
    for (let at = 0; at < ranges.length; at += rangesPerSpot) {
      const some = ranges.slice(at, at + rangesPerSpot);
      spots.push({ stream, subject, sequence, commit: commit.id, payload, ranges: some });
    }
  };
  search(commit.body, (json) => decodeBatch(json).map(skeletonOf));
  for await (const { reference, json } of payloadsOf(log, commit.body))
    search(json, parses, reference);
  return spots;
}

/** Searches the log on from where it last ended. */
class Search {
  readonly result: MaskResult = { occurrences: 0, subjects: {}, expired: false };
  readonly #ends = new Map<StreamName, number>();
  readonly #spellings: Buffer[];

  constructor(
    private readonly log: Log,
    secret: string,
  ) {
    this.#spellings = spellingsOf(secret);
  }

  async next(signal: AbortSignal): Promise<Spot[]> {
    const spots: Spot[] = [];
    for (const stream of streamNames) {
      const { first, last: until } = await headOf(this.log, stream);
      const range = { after: this.#ends.get(stream), until, signal };
      for await (const { items } of readCommits(this.log, stream, range)) {
        for (const commit of items) {
          for (const spot of await spotsIn(this.log, commit, this.#spellings)) {
            this.#count(spot);
            spots.push(spot);
          }
        }
        await nextTurn();
      }
      signal.throwIfAborted();
      this.#ends.set(stream, until);
      this.result.expired ||= first > 1;
    }
    return spots;
  }

  #count({ subject, ranges }: Spot): void {
    const { result } = this;
    result.subjects[subject] = (result.subjects[subject] ?? 0) + ranges.length;
    result.occurrences += ranges.length;
    if (result.occurrences <= maxOccurrences) return;
    const message = `that text is in the log over ${maxOccurrences} times; give a longer piece`;
    throw new FleetlogError("NOT_MASKABLE", message);
  }
}

/** In as many commits as it takes. */
async function logMask(log: Log, spots: Spot[], why: string, origin: Origin): Promise<void> {
  for (let from = 0; from < spots.length;) {
    let to = from;
    for (let bytes = 0; to < spots.length && bytes < maxCommitBytes / 4; to++) {
      bytes += JSON.stringify(spots[to]).length;
    }
    const id = nuid.next();
    const fact = { type: secretMasked, data: { why, spots: spots.slice(from, to) } };
    const event = stamp(fact, origin, `${id}-0`, "fleetlog/masks", new Date().toISOString());
    const { sequence: expectedSequence } = await currentMasks(log);
    const commit = { subject: maskSubject, id, events: [JSON.stringify(event)], expectedSequence };
    if ("sequence" in (await publish(log, { stream: "DECISIONS", ...commit }))) from = to;
  }
  await currentMasks(log);
}

/** Finds a secret wherever the log shows it, and logs a mask over those places. */
export async function maskSecret(
  log: Log,
  { secret, why, dry_run }: MaskRequest,
  origin: Origin,
  signal: AbortSignal,
): Promise<MaskResult> {
  await currentMasks(log);
  const search = new Search(log, secret);
  for (let pass = 0; pass < maxPasses; pass++) {
    const spots = await search.next(signal);
    if (spots.length === 0 || dry_run) break;
    await logMask(log, spots, why, origin);
  }
  return search.result;
}
