import { setImmediate as nextTurn } from "node:timers/promises";
import { FleetlogError, hasCode } from "../schemas/errors.ts";
import { unavailable } from "./failures.ts";

const maxWaitingPerKey = 2048;
const maxWaiting = 16_384;

/** The first `count` waiting jobs, under way together. */
export interface Round<Result> {
  count: number;
  /** One result a job, or undefined to plan those jobs again. */
  results: Promise<(Result | Error)[] | undefined>;
}

interface Queue<Job, Result> {
  jobs: Job[];
  callers: { resolve(result: Result): void; reject(error: unknown): void }[];
}

/** One round in flight for each key. What arrives meanwhile goes into the next, with no timer. */
export class Batcher<Job, Result> {
  readonly #queues = new Map<string, Queue<Job, Result>>();
  readonly #start: (key: string, jobs: readonly Job[]) => Round<Result>;
  #waiting = 0;

  constructor(start: (key: string, jobs: readonly Job[]) => Round<Result>) {
    this.#start = start;
  }

  submit(key: string, job: Job): Promise<Result> {
    return new Promise((resolve, reject) => {
      const queue = this.#queues.get(key) ?? { jobs: [], callers: [] };
      if (queue.jobs.length >= maxWaitingPerKey || this.#waiting >= maxWaiting) {
        throw new FleetlogError("OVERLOADED", "too many requests are waiting; try again shortly");
      }
      this.#waiting += 1;
      queue.jobs.push(job);
      queue.callers.push({ resolve, reject });
      if (!this.#queues.has(key)) void this.#drain(key, queue);
    });
  }

  async #drain(key: string, queue: Queue<Job, Result>): Promise<void> {
    this.#queues.set(key, queue);
    // Requests that this turn of the event loop has already received join the first round.
    await nextTurn();
    while (queue.jobs.length > 0) {
      let count = queue.jobs.length;
      try {
        const round = this.#start(key, queue.jobs);
        count = round.count;
        const results = await round.results;
        if (!results) continue;
        this.#take(queue, count).forEach((caller, index) => {
          const result = results[index] as Result | Error;
          if (result instanceof Error) caller.reject(result);
          else caller.resolve(result);
        });
      } catch (error) {
        for (const caller of this.#take(queue, count)) caller.reject(error);
        if (!hasCode(error, "LOG_UNAVAILABLE", "OUTCOME_UNKNOWN")) continue;
        // The rest would each wait out the same outage.
        const outage = unavailable("it is not answering");
        for (const caller of this.#take(queue, queue.jobs.length)) caller.reject(outage);
      }
    }
    this.#queues.delete(key);
  }

  #take(queue: Queue<Job, Result>, count: number) {
    this.#waiting -= count;
    queue.jobs.splice(0, count);
    return queue.callers.splice(0, count);
  }
}
