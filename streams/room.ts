import { storeIsFull, unavailable } from "./failures.ts";
import type { Session } from "./log.ts";

// A replicated stream must never be the one to refuse a message for its quota. nats-server 2.10
// leaves such a message in its Raft log. A node that is killed after the quota has been raised
// stores it when it starts again, in the place of an acknowledged one, and its copy stays wrong.

const maxReserveBytes = 64 * 1024 * 1024;
/** How many processes can write blind at once, and together stay within the reserve. */
const writers = 16;
const staleAfterMs = 1000;

class Room {
  #freeBytes = 0;
  /** What may be sent before asking again. */
  #creditBytes = 0;
  #askedMs = 0;
  #asking: Promise<void> | undefined;

  constructor(
    private readonly session: Session,
    private readonly store: string,
  ) {}

  async take(bytes: number): Promise<void> {
    if (bytes > Math.min(this.#creditBytes, this.#freeBytes)) await this.#ask();
    else if (performance.now() - this.#askedMs > staleAfterMs) this.#ask().catch(() => {});
    if (bytes > this.#freeBytes) throw storeIsFull(this.store, "only its reserve is left");
    this.#freeBytes -= bytes;
    this.#creditBytes -= bytes;
  }

  #ask(): Promise<void> {
    this.#asking ??= this.#measure().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  async #measure(): Promise<void> {
    this.#askedMs = performance.now();
    const { config, state } = await this.session.manager.streams.info(this.store).catch((error) => {
      throw unavailable(error);
    });
    const guarded = config.num_replicas > 1 && config.max_bytes > 0;
    const quotaBytes = guarded ? config.max_bytes : Number.POSITIVE_INFINITY;
    const reserveBytes = Math.min(quotaBytes / 32, maxReserveBytes);
    this.#freeBytes = quotaBytes - reserveBytes - state.bytes;
    this.#creditBytes = reserveBytes / writers;
  }
}

const rooms = new WeakMap<Session, Map<string, Room>>();

/** In a cluster, throws `LOG_FULL` a little before the store itself would. */
export function takeRoom(
  session: Session,
  store: string,
  bytes: number,
): Promise<void> | undefined {
  if (!session.connection.info?.cluster) return undefined;
  const own = rooms.get(session) ?? new Map<string, Room>();
  const room = own.get(store) ?? new Room(session, store);
  rooms.set(session, own.set(store, room));
  return room.take(bytes);
}
