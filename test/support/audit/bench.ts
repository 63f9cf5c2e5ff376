import { decide } from "../../../services/audit/decide.ts";
import { evolve } from "../../../services/audit/evolve.ts";
import { publish } from "../../../services/audit/publish.ts";
import { remediate } from "../../../services/audit/remediate.ts";
import { Runs } from "../../../services/audit/runs.ts";
import { initialState } from "../../../services/audit/state.ts";
import { audit, documentOf, filesOf, stream } from "./documents.ts";
import { MemoryForge } from "./forge.ts";

export const origin = { actor: "apikey:auditor" };
const { signal } = new AbortController();

/** An audit stream without any I/O. The test plays the reactor, by calling `publish`. */
export class AuditBench {
  state = initialState();
  events = [];
  nowMs = Date.now();
  /** Called before each commit, and may throw. */
  beforeCommit = (_command) => {};
  /** What the collector says when it is asked. */
  manifest = undefined;

  /** A bench that is given another's forge is another install on the same repository. */
  constructor({ forge = undefined, ...settings } = {}) {
    this.forge = forge ?? new MemoryForge(() => this.#tick().replace(/\.\d+/, ""));
    this.audits = {
      store: {
        read: async () => this.state,
        execute: async (_, command, by) => this.execute(command, by),
        follow: () => undefined,
      },
      streams: new Map([[audit, stream]]),
      settings: { repository: "acme/infra", autoPromote: true, ...settings },
      vcs: this.forge.vcs,
    };
    this.runs = new Runs(this.audits, async () => this.manifest, AbortSignal.abort());
  }

  #tick() {
    this.nowMs += 1000;
    return new Date(this.nowMs).toISOString();
  }

  execute(command, by = origin) {
    this.beforeCommit(command);
    const time = this.#tick();
    const { facts, result } = decide(this.state, command, time);
    if (result instanceof Error) throw result;
    for (const fact of facts) {
      const event = JSON.parse(JSON.stringify({ time, ...by, ...fact }));
      this.events.push(event);
      evolve(this.state, event);
    }
    return result;
  }

  start(slot?) {
    return this.runs.start(audit, origin, slot);
  }

  finish(findings, rest = {}, submission = {}) {
    const document = documentOf(findings, rest);
    return this.runs.finish(
      { audit, findings: document, files: filesOf(findings), ...submission },
      origin,
    );
  }

  async publish(commented?) {
    while (!(await publish(this.audits, stream, { origin, signal, commented })));
  }

  /** A whole run. Its `writes` are those that it made to GitHub. */
  async run(findings, rest = {}, submission = {}) {
    this.forge.writes = [];
    await this.start();
    const outcome = await this.finish(findings, rest, submission);
    await this.publish();
    return { ...outcome, writes: this.forge.writes };
  }

  /** Comments on the ledger, and gives the bodies of the comments that follow. */
  async say(text, by = "alice", thread = this.ledger) {
    const before = thread.comments.length;
    this.forge.comment(by, thread, text);
    await this.publish(thread.number);
    return thread.comments.slice(before + 1).map(({ body }) => body);
  }

  async remediate(...findings) {
    const request = { findings, dry_run: false, wait_seconds: 0 };
    await remediate(this.audits, audit, request, { origin, signal: AbortSignal.abort() });
    await this.publish();
    return this.events.at(-1).data.answers[0].lines;
  }

  get ledger() {
    return this.forge.issues.at(-1);
  }

  get pulls() {
    return this.forge.pulls;
  }

  get lastComment() {
    return this.ledger.comments.at(-1)?.body ?? "";
  }

  /** The state column of the findings table. */
  get states() {
    return [...this.ledger.body.matchAll(/^\| .*\(#user-content.* \| ([^|]+) \|$/gm)].map(
      ([, state]) => state,
    );
  }

  /** The part of the ledger under a heading. */
  section(heading) {
    return this.ledger.body.split(/^### /m).find((part) => part.startsWith(heading)) ?? "";
  }
}
