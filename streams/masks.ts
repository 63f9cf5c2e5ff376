import { EventEmitter } from "node:events";
import type { StreamName } from "../schemas/envelope.ts";
import { type Mask, maskMark, type Spot, secretMasked } from "../schemas/masks.ts";
import { Commit, type Cover, type Message } from "./commit.ts";
import { subjectOf } from "./definitions.ts";
import { keepTrying } from "./failures.ts";
import type { Log, Session } from "./log.ts";
import { lastSequence } from "./lookups.ts";
import { readMessages } from "./pull.ts";

export const maskSubject = subjectOf("DECISIONS", "masks", "0");

/** Keeps the length, so that every other range stays true, and covering twice changes nothing. */
export function covered(bytes: Buffer, spots: readonly Pick<Spot, "ranges">[]): Buffer {
  const copy = Buffer.from(bytes);
  for (const [offset, length] of spots.flatMap(({ ranges }) => ranges)) {
    if (offset + length <= copy.length) copy.write(maskMark.padEnd(length, "*"), offset, length);
  }
  return copy;
}

/** What must not be read from the log. While there is no mask, it costs a reader nothing. */
export class Masks extends EventEmitter<{ added: [] }> implements Cover {
  /** Each with the sequence of its commit. */
  readonly all: { sequence: number; spots: Spot[] }[] = [];
  readonly #spots = new Map<string, Spot[]>();
  /** By subject: the last mask that touches it. */
  readonly #lastOn = new Map<string, number>();

  get sequence(): number {
    return this.all.at(-1)?.sequence ?? 0;
  }

  add(sequence: number, spots: Spot[]): void {
    for (const spot of spots) {
      const key = spot.payload ?? keyOf(spot.stream, spot.sequence, spot.commit);
      this.#spots.set(key, [...(this.#spots.get(key) ?? []), spot]);
      this.#lastOn.set(spot.subject, sequence);
    }
    this.all.push({ sequence, spots });
    this.emit("added");
  }

  /** As they were before that one came. */
  before(sequence: number): Masks {
    const earlier = new Masks();
    for (const mask of this.all)
      if (mask.sequence < sequence) earlier.add(mask.sequence, mask.spots);
    return earlier;
  }

  /** The sequence of the last that touches a subject under this prefix, or zero. */
  lastUnder(prefix: string): number {
    let last = 0;
    for (const [subject, sequence] of this.#lastOn) {
      if (subject.startsWith(`${prefix}.`)) last = Math.max(last, sequence);
    }
    return last;
  }

  overCommit(commit: Commit, bytes: Buffer): Buffer {
    if (this.#spots.size === 0) return bytes;
    const spots = this.#spots.get(keyOf(commit.stream, commit.sequence, commit.id));
    return spots ? covered(bytes, spots) : bytes;
  }

  overPayload(reference: string, bytes: Buffer): Buffer {
    const spots = this.#spots.get(reference);
    return spots ? covered(bytes, spots) : bytes;
  }
}

function keyOf(stream: StreamName, sequence: number, commitId: string): string {
  return `${stream} ${sequence} ${commitId}`;
}

const loaded = new WeakMap<Session, Promise<Masks>>();

/** Read before anything else is on a connection, and followed for as long as that lasts. */
export function masksOf(log: Log): Promise<Masks> {
  const { session } = log;
  let loading = loaded.get(session);
  if (!loading) {
    loading = load(log, session);
    loaded.set(session, loading);
    loading.catch(() => loaded.delete(session));
  }
  return loading;
}

/** With every mask that was acknowledged, anywhere, before this call. */
export async function currentMasks(log: Log): Promise<Masks> {
  const masks = await masksOf(log);
  await readOn(log, masks, { until: await lastSequence(log, "DECISIONS", maskSubject) });
  return masks;
}

async function load(log: Log, { lost: signal }: Session): Promise<Masks> {
  const masks = new Masks().setMaxListeners(0);
  await readOn(log, masks, { until: await lastSequence(log, "DECISIONS", maskSubject) });
  const following = { logger: log.logger, signal };
  void keepTrying("following masks", following, () => readOn(log, masks, { signal }));
  return masks;
}

async function readOn(log: Log, masks: Masks, range: { until?: number; signal?: AbortSignal }) {
  const toCommit = (message: Message, sequence: number) =>
    new Commit("DECISIONS", maskSubject, sequence, message, masks);
  const wanted = { ...range, filter: maskSubject, after: masks.sequence };
  for await (const { items } of readMessages(log, "DECISIONS", wanted, toCommit)) {
    for (const commit of items) {
      if (commit.sequence <= masks.sequence) continue;
      const spots = commit
        .decode()
        .flatMap((event) =>
          event instanceof Error || event.type !== secretMasked ? [] : (event.data as Mask).spots,
        );
      masks.add(commit.sequence, spots);
    }
  }
}
