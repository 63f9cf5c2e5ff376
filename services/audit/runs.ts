import { randomBytes } from "node:crypto";
import type { AuditStream } from "../../schemas/audit-streams.ts";
import {
  type AuditFact,
  defaultWaitSeconds,
  type Outcome,
  type Run,
  runFinished,
} from "../../schemas/audits.ts";
import { noticeRaised } from "../../schemas/chat.ts";
import type { Origin } from "../../schemas/envelope.ts";
import type { CollectorManifest, FixFile } from "../../schemas/findings.ts";
import { after, later } from "../../schemas/time.ts";
import { describe } from "./actions.ts";
import { assess } from "./assess.ts";
import { noRunInFlight } from "./decide.ts";
import { chatReport } from "./delta.ts";
import { brokerUnavailable, readSeed, readTree } from "./inputs.ts";
import { type Broker, brokerOf, Observer } from "./observe.ts";
import { actionsOf, plan } from "./plan.ts";
import type { Audits } from "./publish.ts";
import { changesOf, inParts } from "./recording.ts";
import { redactEvidence } from "./redact.ts";
import { emptyForge, type Held } from "./situation.ts";
import { headOf, memoryOf, runInFlight, valuesOf } from "./state.ts";
import { streamNamed } from "./streams.ts";
import { plainLine } from "./text.ts";
import { validFindings } from "./validate.ts";
import { published } from "./waiting.ts";

interface Submission {
  audit: string;
  /** If given, it must be the run in flight. */
  run?: string;
  /** A findings document, not yet checked. */
  findings: unknown;
  files: readonly FixFile[];
  /** From the collector's own run. Without it the collector is asked for one. */
  manifest?: CollectorManifest;
  dry_run?: boolean;
  /** How long to wait for the ledger to be written. */
  wait_seconds?: number;
}

/** Reads the fleet now, to confirm or contradict a model. Undefined with no cluster to read. */
export type Examine = (
  stream: AuditStream,
  signal: AbortSignal,
) => Promise<CollectorManifest | undefined>;

type Audited = Omit<Run, "expires_at">;

const inChat = "keep the findings and report them in chat, since there is no GitOps repository";

export class Runs {
  constructor(
    private readonly audits: Audits,
    private readonly examine: Examine,
    private readonly signal: AbortSignal,
  ) {}

  /** What a run that started now would audit. */
  async audited(origin: Origin) {
    const { repository } = this.audits.settings;
    const base = await this.#broker(repository, origin)?.("branch-view", {}).catch(
      brokerUnavailable,
    );
    return { repository, commit: base?.base_revision };
  }

  /**
   * Throws `RUN_IN_FLIGHT`. The calls that give one `slot`, such as a schedule's time, share one
   * run, and throw `ALREADY_HANDLED` once that has ended.
   */
  async start(audit: string, origin: Origin, slot?: string): Promise<Run> {
    streamNamed(this.audits.streams, audit);
    const start = { audit, run: randomBytes(8).toString("hex"), ...(await this.audited(origin)) };
    return this.audits.store.execute(audit, { start, slot }, origin);
  }

  /** Ends the run, if it is still in flight, with nothing published but a notice in chat. */
  async abandon(audit: string, run: string, why: string, origin: Origin): Promise<void> {
    const { name } = streamNamed(this.audits.streams, audit);
    const reason = plainLine(redactEvidence(why), 1000);
    const notice = `[audit] ${name} did not finish: ${reason}`;
    await this.audits.store.execute(audit, { abandon: { audit, run, reason }, notice }, origin);
  }

  /** Throws `INVALID_FINDINGS` or `BROKER_UNAVAILABLE`, and then the run stays in flight. */
  async finish(submission: Submission, origin: Origin): Promise<Outcome> {
    const { audit, dry_run } = submission;
    const { store, streams } = this.audits;
    const stream = streamNamed(streams, audit);
    const document = validFindings(submission.findings, stream, Boolean(submission.manifest));
    const run = await this.#runFor(submission);
    const broker = this.#broker(run.repository, origin);
    const files = new Map(submission.files.map(({ path, content }) => [path, content]));
    const tree =
      broker && files.size > 0 ? await readTree(broker, run.commit, [...files.keys()]) : undefined;
    const isKnown = memoryOf(await store.read(audit), run.repository ?? "");
    const seed = broker && !isKnown ? await readSeed(broker, run, this.audits.settings) : undefined;
    const manifest = submission.manifest ?? (await this.examine(stream, this.signal));
    const at = dry_run
      ? after(run.started_at, 1)
      : await store.execute(audit, { begin: { audit, run: run.run } }, origin);
    const before = await this.#before(stream, run);
    const findings = [
      ...new Map(
        [...(seed?.findings ?? []), ...before.findings].map((one) => [one.id, one]),
      ).values(),
    ];
    const assessment = assess({
      stream,
      run,
      at,
      document,
      files,
      manifest,
      tree,
      previous: { ...before, findings },
    });
    const { report, warnings } = assessment;
    const seeded = seed && { ...seed.memory, withheld: seed.why && { at, why: seed.why } };
    const held: Held = {
      ...before,
      report,
      findings: assessment.findings,
      memory: seeded ?? before.memory,
    };
    const summary = { audit, status: report.status, counts: report.counts, warnings };
    if (dry_run) return { ...summary, ...(await this.#rehearse(held, broker)) };
    const last: AuditFact[] = [{ type: runFinished, data: { audit, report, seed: seeded } }];
    if (!broker) last.push({ type: noticeRaised, data: { text: chatReport(held, before.at) } });
    for (const part of inParts(changesOf(audit, assessment, before)))
      await store.execute(audit, { report: part, at }, origin);
    const publication = await this.#publish(held, submission, () =>
      store.execute(audit, { report: last, at }, origin),
    );
    const { title, body } = plan(held, emptyForge);
    return { ...summary, run: run.run, title, body, ...publication };
  }

  #broker(repository: string | undefined, origin: Origin): Broker | undefined {
    const { signal } = this;
    return repository ? brokerOf(this.audits.vcs, repository, { origin, signal }) : undefined;
  }

  /** A dry run borrows the commit of a run in flight, and needs none. */
  async #runFor({ audit, run: named, dry_run }: Submission): Promise<Audited> {
    const state = await this.audits.store.read(audit);
    const now = new Date().toISOString();
    const run = runInFlight(state, now);
    if (dry_run) {
      const { repository } = this.audits.settings;
      const started_at = later(now, headOf(state).at);
      return { audit, run: "dry-run", started_at, repository, commit: run?.commit };
    }
    if (!run || (named && named !== run.run)) throw noRunInFlight(audit, named);
    return run;
  }

  async #before(stream: AuditStream, { repository = "" }: Audited) {
    const state = await this.audits.store.read(stream.id);
    const { report, retired } = headOf(state);
    return {
      ...{ stream, settings: this.audits.settings, at: report?.at, retired },
      findings: valuesOf(state.findings),
      fixes: new Map(state.fixes),
      memory: memoryOf(state, repository),
      requests: valuesOf(state.requests),
    };
  }

  async #rehearse(held: Held, broker: Broker | undefined) {
    const observer = broker && new Observer(broker, held, this.audits.streams);
    const planned = plan(held, (await observer?.observe().catch(brokerUnavailable)) ?? emptyForge);
    const actions = broker ? actionsOf(planned).map(describe) : [inChat];
    return { publication: "dry-run" as const, title: planned.title, body: planned.body, actions };
  }

  async #publish({ stream, report }: Held, submission: Submission, finish: () => Promise<unknown>) {
    if (!report.repository) {
      await finish();
      return { publication: "chat" as const, actions: [inChat] };
    }
    const seconds = submission.wait_seconds ?? defaultWaitSeconds;
    const { answers: _, ...publication } = await published(
      this.audits.store,
      stream.id,
      { seconds, signal: this.signal, until: ({ memory }) => memory.at >= report.at },
      finish,
    );
    return publication;
  }
}
