import pLimit from "p-limit";
import type { AuditStream } from "../../../schemas/audit-streams.ts";
import type { Outcome, Run } from "../../../schemas/audits.ts";
import type { Origin } from "../../../schemas/envelope.ts";
import { FleetlogError, messageOf } from "../../../schemas/errors.ts";
import type { Runtime } from "../../runtime/service.ts";
import { snapshotPages, type VcsCall, vcsOf } from "../../runtime/vcs.ts";
import type { Examine, Runs } from "../runs.ts";
import type { Checkout, Collection } from "./collect.ts";

type Audited = Pick<Run, "repository" | "commit">;

interface Call {
  origin: Origin;
  signal: AbortSignal;
}

/** Not loaded by a process that never collects. */
const load = () => import("./collect.ts");

export function examinerOf({ config: { watcher } }: Runtime): Examine {
  return async (stream, signal) => {
    if (watcher.sources.length === 0) return undefined;
    const { collect, canCollect } = await load();
    return canCollect(stream) ? (await collect(stream, watcher, signal)).manifest : undefined;
  };
}

/** Plays the model's part in a run. */
export class Collector {
  /** One collection at a time, so that callers cannot multiply its memory. */
  readonly #inTurn = pLimit(1);
  readonly #vcs;

  constructor(
    private readonly runtime: Runtime,
    private readonly runs: Runs,
  ) {
    this.#vcs = vcsOf(runtime, "fleetlog:audit-collector");
  }

  async assertAble(stream: AuditStream): Promise<void> {
    if (!(await load()).canCollect(stream)) {
      const reason = `the collector has none of the checks of ${stream.id}; it needs an executor`;
      throw new FleetlogError("INVALID_REQUEST", reason);
    }
    if (this.runtime.config.watcher.sources.length > 0) return;
    const remedy = "set FLEETLOG_CLUSTERS, or give fleetlog dev a --kubeconfig";
    throw new FleetlogError("NOT_CONFIGURED", `there is no cluster to audit; ${remedy}`);
  }

  async print(stream: AuditStream, call: Call): Promise<Collection> {
    return this.#collect(stream, await this.runs.audited(call.origin), call);
  }

  async rehearse(stream: AuditStream, call: Call): Promise<Outcome> {
    const collection = await this.print(stream, call);
    return this.runs.finish({ audit: stream.id, ...collection, dry_run: true }, call.origin);
  }

  /** A whole run. One that fails is given up, so that the next need not wait for its lease. */
  async publish(stream: AuditStream, call: Call): Promise<Outcome> {
    const run = await this.runs.start(stream.id, call.origin);
    return this.complete(stream, run, call).catch(async (error) => {
      await this.runs.abandon(stream.id, run.run, messageOf(error), call.origin);
      throw error;
    });
  }

  async complete(stream: AuditStream, run: Run, call: Call): Promise<Outcome> {
    const collection = await this.#collect(stream, run, call);
    return this.runs.finish({ audit: stream.id, run: run.run, ...collection }, call.origin);
  }

  async #collect(stream: AuditStream, audited: Audited, call: Call): Promise<Collection> {
    const { collect, assertSomethingRead } = await load();
    const collection = await this.#inTurn(() =>
      collect(stream, this.runtime.config.watcher, call.signal, this.#checkout(audited, call)),
    );
    assertSomethingRead(collection);
    return collection;
  }

  #checkout({ repository, commit }: Audited, call: VcsCall): Checkout | undefined {
    if (!repository || !commit) return undefined;
    const vcs = this.#vcs;
    return {
      repository,
      commit,
      async *files(prefix, suffixes) {
        const request = { repository, ref: commit, prefix, suffixes };
        for await (const { files, skipped } of snapshotPages(vcs, request, call))
          yield* [...files, ...skipped];
      },
    };
  }
}
