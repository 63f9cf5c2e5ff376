import type { ServerResponse } from "node:http";
import pLimit from "p-limit";
import { endOf, type Position } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { isHistoryEvent, writeRefused } from "../../schemas/record-events.ts";
import { positionHeader } from "../../schemas/record-views.ts";
import type { Caller } from "../runtime/identity.ts";
import { drained } from "../runtime/streaming.ts";
import { classEvents, type Placed, recordEvents } from "./history.ts";
import type { Records } from "./records.ts";
import { type Rights, rightsOf } from "./rights.ts";
import { definitionOf } from "./state.ts";
import { historyView } from "./views.ts";

const maxWatchers = 10_000;
const heartbeatMs = 10_000;

/** A watcher with this much unsent leaves the live feed, and reads on from the log once it can. */
const maxUnsentBytes = 256 * 1024;

export interface Watch {
  className: string;
  /** Absent for the whole class. */
  id?: string;
  caller: Caller;
  after?: Position;
  refusals: boolean;
}

/** One commit's events on one topic. Watchers with the same rights share what is made of it. */
class Feed {
  readonly #frames = new Map<Rights, [changes?: Buffer, withRefusals?: Buffer]>();

  constructor(readonly placed: Placed[]) {}

  /** As server-sent events. */
  frames(rights: Rights, refusals: boolean): Buffer {
    const made = this.#frames.get(rights) ?? [];
    this.#frames.set(rights, made);
    const variant = refusals ? 1 : 0;
    made[variant] ??= Buffer.from(
      this.placed
        .filter(({ event }) => refusals || event.type !== writeRefused)
        .flatMap(({ event, position }) => historyView(event, position, rights) ?? [])
        .map((entry) => `id: ${entry.position}\ndata: ${JSON.stringify(entry)}\n\n`)
        .join(""),
    );
    return made[variant];
  }
}

type Listener = (feed: Feed) => void;

/** Streams changes to watchers: from the log until one has caught up, then as they commit. */
export class Watches {
  /** By class, and by `CLASS/ID`. */
  readonly #listeners = new Map<string, Set<Listener>>();
  readonly #open = new Set<ServerResponse>();
  readonly #catchingUp = pLimit(8);
  /** Those that arrive together are all accepted before any of them is open. */
  #accepted = 0;

  constructor(private readonly records: Records) {
    // Clients come back with their last position, which is then checked against the new state.
    records.classes.on("reset", () => {
      for (const response of this.#open) response.destroy();
    });
    records.classes.on("commit", (className, sequence, events) => {
      if (this.#listeners.size === 0) return;
      const feeds = new Map<string, Feed>();
      for (const [index, event] of events.entries()) {
        if (!event || !isHistoryEvent(event)) continue;
        for (const topic of [className, event.record]) {
          if (!this.#listeners.has(topic)) continue;
          const feed = feeds.get(topic) ?? new Feed([]);
          feeds.set(topic, feed);
          feed.placed.push({ event, position: { sequence, index } });
        }
      }
      for (const [topic, feed] of feeds) {
        for (const listener of this.#listeners.get(topic) ?? []) listener(feed);
      }
    });
  }

  /** Throws what the caller should be told. Otherwise what it gives must be called, to stream. */
  async accept(watch: Watch) {
    const { sequence } = await this.records.open(watch.className, watch.caller);
    if (this.#accepted >= maxWatchers) throw new FleetlogError("OVERLOADED", "too many watchers");
    if (watch.after && watch.after.sequence > sequence) {
      const message = `the class ends at ${sequence}, before that position; read it again`;
      throw new FleetlogError("INVALID_REQUEST", message);
    }
    this.#accepted += 1;
    return async (response: ServerResponse, ended: AbortSignal) => {
      // Unchunked, a change is one write to the socket.
      response.removeHeader("transfer-encoding");
      response.writeHead(200, {
        "content-type": "text/event-stream",
        "cache-control": "no-store",
        "x-accel-buffering": "no",
        connection: "close",
        [positionHeader]: sequence,
      });
      response.flushHeaders();
      const heartbeat = setInterval(() => {
        if (watch.caller.isValid() && this.records.classes.isReady) response.write(":\n\n");
        else response.destroy();
      }, heartbeatMs);
      this.#open.add(response);
      try {
        await this.#stream(watch, watch.after ?? endOf(sequence), response, ended);
        response.end();
      } catch {
        // The client resumes from its last position, and is then told what is wrong.
        response.destroy();
      } finally {
        clearInterval(heartbeat);
        this.#open.delete(response);
        this.#accepted -= 1;
      }
    };
  }

  async #stream(watch: Watch, start: Position, response: ServerResponse, ended: AbortSignal) {
    const committed = this.records.classes.peek(watch.className);
    if (!committed) return;
    let position = start;
    /** False when the watcher should be sent no more for now. */
    const send = (feed: Feed): boolean => {
      const spec = definitionOf(committed.state)?.spec;
      const rights = spec && rightsOf(spec, watch.caller);
      if (!rights?.readsAny || !watch.caller.isValid()) response.destroy();
      if (!rights || response.destroyed) return false;
      const frames = feed.frames(rights, watch.refusals);
      // Straight to the socket: through the response, each of many watchers costs a tick more.
      if (frames.length > 0) (response.socket ?? response).write(frames);
      position = feed.placed.at(-1)?.position ?? position;
      return response.writableLength < maxUnsentBytes;
    };
    const catchUp = async () => {
      const until = committed.sequence;
      const { className, id } = watch;
      const { log } = this.records.classes;
      const source =
        id === undefined
          ? classEvents(log, this.records.classes.subjectOf(className), position, until)
          : recordEvents(
              log,
              `${className}/${id}`,
              await this.records.commitsOf({ className, id }, committed.state),
              position,
            );
      for await (const placed of source) if (!send(new Feed(placed))) return;
      position = endOf(until);
    };
    while (!ended.aborted && !response.destroyed) {
      const caughtUp =
        position.sequence === committed.sequence && position.index === endOf(0).index;
      if (caughtUp) await this.#listen(watch, ended, send);
      else await this.#catchingUp(catchUp);
      await drained(response, ended);
    }
  }

  /** Until `send` has had enough, or the response ends. */
  #listen({ className, id }: Watch, ended: AbortSignal, send: (feed: Feed) => boolean) {
    const topic = id === undefined ? className : `${className}/${id}`;
    const listeners = this.#listeners.get(topic) ?? new Set();
    this.#listeners.set(topic, listeners);
    return new Promise<void>((resolve) => {
      const leave = () => {
        listeners.delete(listener);
        if (listeners.size === 0) this.#listeners.delete(topic);
        ended.removeEventListener("abort", leave);
        resolve();
      };
      const listener: Listener = (feed) => send(feed) || leave();
      listeners.add(listener);
      ended.addEventListener("abort", leave);
    });
  }
}
