import { setTimeout as sleep } from "node:timers/promises";
import { AuditStreamsFile } from "../../schemas/audit-streams.ts";
import type { Thread } from "../../schemas/reviews.ts";
import { Aggregates, Appender, keepTrying, Reactor } from "../../streams/index.ts";
import { readSettings } from "../runtime/documents.ts";
import { packagePath } from "../runtime/package.ts";
import { allOf, type Runtime, type Service } from "../runtime/service.ts";
import { effectFailureOf, type Vcs, vcsOf } from "../runtime/vcs.ts";
import { gitopsActor, nameOf, shard } from "./conventions.ts";
import { admissionReactor } from "./reviews/admission.ts";
import type { Desk } from "./reviews/desk.ts";
import { feed, sweepStalled } from "./reviews/inputs.ts";
import { reviewsKind } from "./reviews/kind.ts";
import { replyReactor } from "./reviews/replies.ts";
import { Citations } from "./suggestions/citations.ts";
import type { Parts } from "./suggestions/desk.ts";
import { suggestionsKind } from "./suggestions/kind.ts";
import { mergedFixReactor } from "./suggestions/merges.ts";
import { outdatedReactor, watchCitations } from "./suggestions/watches.ts";

interface Startable extends Service {
  isReady: boolean;
  stop(): Promise<void>;
}

type Loop = [what: string, work: (signal: AbortSignal) => Promise<void>, maxPauseMs?: number];

/** A reactor starts at the end of its stream, so the loops wait for it before they decide. */
function serviceOf(runtime: Runtime, aggregate: Startable, reactors: Startable[], loops: Loop[]) {
  const { logger, draining: signal } = runtime;
  const all = [aggregate, ...reactors];
  const running = loops.map(([what, work, maxPauseMs]) =>
    keepTrying(what, { logger, signal, maxPauseMs }, async () => {
      while (!runtime.http.server.listening || !all.every(({ isReady }) => isReady))
        await sleep(20, undefined, { signal });
      await work(signal);
    }),
  );
  // Their calls go through the listener, which is about to close.
  signal.addEventListener("abort", () => {
    for (const reactor of reactors) void reactor.stop();
  });
  return {
    ...allOf(all),
    async stop() {
      await Promise.all([...running, allOf(reactors).stop?.()]);
      await aggregate.stop();
    },
  };
}

async function auditIds({ config }: Runtime): Promise<string[]> {
  const files = [packagePath("deploy", "audits.yaml"), config.audits.FLEETLOG_AUDITS];
  const settings = await Promise.all(files.map((file) => readSettings(AuditStreamsFile, file)));
  return settings.flatMap(({ streams }) => Object.keys(streams));
}

/** For reactors, which then wait as long as GitHub asks. */
function patient(vcs: Vcs): Vcs {
  return (...call) => vcs(...call).catch((error) => Promise.reject(effectFailureOf(error)));
}

function startReviews(runtime: Runtime, { vcs, managed, suggestions }: Parts): Service {
  const { log, config } = runtime;
  const settings = config.gitops;
  if (settings.GITHUB_WATCHER_SWEEPS.length === 0) return {};
  const reviews = new Aggregates(log, reviewsKind);
  const limits = {
    perTick: settings.PR_AGENT_MAX_PER_TICK,
    refusalsPerPullRequest: settings.PR_AGENT_MAX_REFUSALS_PER_PR,
  };
  const recordOf = (thread: Thread) =>
    suggestions.peek(shard)?.state.pulls.get(nameOf(thread))?.record;
  const desk: Desk = {
    recordOf,
    vcs: patient(vcs),
    reviews,
    settings,
    chat: new Appender(log, "CHAT"),
    execute: (order, ...rest) => reviews.execute(shard, { limits, order, recordOf }, ...rest),
    pushesOf: async (task) => (await suggestions.read(shard))?.state.pushes.get(task)?.heads ?? [],
  };
  const reactors = [new Reactor(log, admissionReactor(desk)), new Reactor(log, replyReactor(desk))];
  const sweeps = (settings.GITHUB_WATCHER_SWEEPS.includes("issues") ? managed : []).map(
    ({ repository }): Loop => [
      `stalled issues of ${repository}`,
      (signal) => sweepStalled(desk, repository, signal),
      600_000,
    ],
  );
  const feeding: Loop = ["reviews", (signal) => feed(desk, managed, signal)];
  return serviceOf(runtime, reviews, reactors, [feeding, ...sweeps]);
}

export async function run(runtime: Runtime): Promise<{ parts: Parts; service: Service }> {
  const audits = await auditIds(runtime);
  const vcs = vcsOf(runtime, gitopsActor);
  const suggestions = new Aggregates(runtime.log, suggestionsKind);
  const managed = runtime.config.vcs.FLEETLOG_REPOSITORIES;
  const parts = { vcs, suggestions, managed, audits, citations: new Citations(runtime) };
  const records = runtime.ownApi(gitopsActor, ["forensics"]);
  const watching = serviceOf(
    runtime,
    suggestions,
    [
      new Reactor(runtime.log, outdatedReactor(patient(vcs))),
      new Reactor(runtime.log, mergedFixReactor(parts)),
    ],
    [["cited records", (signal) => watchCitations(suggestions, records, signal), 5000]],
  );
  return { parts, service: allOf([watching, startReviews(runtime, parts)]) };
}
