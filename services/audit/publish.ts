import type { AuditStream, AuditStreams } from "../../schemas/audit-streams.ts";
import {
  type AuditFact,
  type FixRequest,
  fixRequested,
  ledgerOpened,
  ledgerPublished,
  type Published,
} from "../../schemas/audits.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { hasCode, messageOf } from "../../schemas/errors.ts";
import { sameName } from "../../schemas/repositories.ts";
import { clip } from "../runtime/clip.ts";
import { isFinalRefusal, type Vcs } from "../runtime/vcs.ts";
import { describe, type PullAction } from "./actions.ts";
import { recalled } from "./delta.ts";
import { type Broker, brokerOf, Observer } from "./observe.ts";
import { Performer } from "./perform.ts";
import { type Plan, plan } from "./plan.ts";
import { type Answer, answerLine } from "./requests.ts";
import { type Forge, type Held, maxRefusals, type Pull, type Settings } from "./situation.ts";
import { type AuditState, headOf, memoryOf, valuesOf } from "./state.ts";
import type { Store } from "./store.ts";

/** GitHub takes a write a second, so this many fit in a lease and keep no answer waiting long. */
const maxPullActions = 15;
const maxLinesLogged = 100;

/** What the parts of the service share. */
export interface Audits {
  store: Store;
  streams: AuditStreams;
  settings: Settings;
  vcs: Vcs;
}

/** Undefined until a run has been made for the repository that is configured. */
export function heldIn(
  state: AuditState,
  stream: AuditStream,
  settings: Settings,
): Held | undefined {
  const { report } = headOf(state);
  if (!report?.repository || !sameName(report.repository, settings.repository ?? ""))
    return undefined;
  const memory = memoryOf(state, report.repository);
  const [findings, requests] = [valuesOf(state.findings), valuesOf(state.requests)];
  return { stream, settings, report, findings, memory, requests };
}

/** A branch that moved between two calls is read again by the next attempt. */
export function isLasting(error: unknown): boolean {
  return isFinalRefusal(error) && !hasCode(error, "BRANCH_DIVERGED", "BRANCH_MOVED");
}

const keyOf = (action: PullAction) =>
  `${action.do} ${action.do === "open-pull" ? action.branch : action.pull.number}`;

/** Only a caller waits for the lines. A comment has had them in its reply. */
function logged({ id, by }: FixRequest, answers: Answer[] = []): Published["answers"][number] {
  const all = by === "api" ? answers : [];
  const lines = all.slice(0, maxLinesLogged).map((answer) => clip(answerLine(answer), 400));
  if (all.length > lines.length) lines.push(`…and ${all.length - lines.length} more.`);
  return { request: id, lines, settled: !answers.some(({ group }) => group) };
}

/** One attempt to make GitHub agree with the log. */
class Attempt {
  readonly #progress = { refused: new Map<string, string>(), deferring: false };
  readonly #tried = new Set<string>();
  readonly #done: string[] = [];
  /** What made it leave pull requests for later, if not their number. */
  #failure: unknown;

  constructor(
    private readonly held: Held,
    private readonly forge: Forge,
    private readonly observer: Observer,
    private readonly performer: Performer,
    private readonly note: (fact: AuditFact) => Promise<unknown>,
  ) {}

  /** False if there is more to do. */
  async run(): Promise<boolean> {
    const audit = this.held.stream.id;
    let planned = this.#plan();
    while (await this.#prepare(planned)) planned = this.#plan();
    for (const action of planned.ledger) {
      if (action.do === "answer" && action.queued)
        await this.note({ type: fixRequested, data: { audit, request: action.queued } });
      await this.performer.onLedger(action);
      this.#done.push(describe(action));
    }
    const answers = this.held.requests.map((one) => logged(one, planned.answers.get(one.id)));
    const actions = this.#done.slice(0, maxLinesLogged);
    const waiting = this.#progress.deferring ? "more pull requests are waiting" : undefined;
    const unfinished = this.#failure ? clip(messageOf(this.#failure), 1000) : waiting;
    const data = { audit, memory: planned.memory, actions, answers, unfinished };
    await this.note({ type: ledgerPublished, data });
    if (this.#failure) throw this.#failure;
    if (planned.waiting) throw new Error("GitHub has not said whether a commenter may write");
    return !this.#progress.deferring;
  }

  #plan(): Plan {
    return plan(this.held, this.forge, this.#progress);
  }

  /** Does what the ledger's text depends on. False when nothing of that is left. */
  async #prepare({ openLedger, pulls, memory }: Plan): Promise<boolean> {
    if (openLedger) {
      const issue = await this.performer.openLedger(openLedger, memory.issue);
      // A new ledger has no delta, and has yet to be told of any gaps.
      const opened = { ...memory, issue: issue.number, url: issue.url, gaps: undefined };
      await this.note({ type: ledgerOpened, data: { audit: this.held.stream.id, memory: opened } });
      this.held.memory = opened;
      if (issue.state === "open") this.forge.ledger = { issue, comments: [], complete: true };
      this.#done.push(describe(openLedger));
      return true;
    }
    const untried = this.#progress.deferring
      ? []
      : pulls.filter((one) => !this.#tried.has(keyOf(one)));
    for (const action of untried) {
      this.#progress.deferring ||= this.#tried.size >= maxPullActions + this.#progress.refused.size;
      if (this.#progress.deferring || !(await this.#try(action))) break;
    }
    return untried.length > 0;
  }

  /** False if the rest of the plan may no longer hold. */
  async #try(action: PullAction): Promise<boolean> {
    try {
      const onBranch = action.do === "open-pull" ? await this.observer.pullsOn(action.branch) : [];
      if (onBranch.filter((pull) => this.#learn(pull)).length > 0) return false;
      this.#tried.add(keyOf(action));
      this.#learn(await this.performer.onPull(action, onBranch[0]));
      this.#done.push(describe(action));
    } catch (error) {
      const lasting = isLasting(error);
      if (lasting && action.do === "open-pull")
        this.#progress.refused.set(action.branch, messageOf(error));
      else this.#failure = error;
      this.#tried.add(keyOf(action));
      this.#progress.deferring ||= !lasting;
      return this.#progress.refused.size < maxRefusals;
    }
    return true;
  }

  /** Whether it is news. */
  #learn(pull: Pull): boolean {
    const known = this.forge.pulls.find(({ number }) => number === pull.number);
    if (known?.state === pull.state)
      Object.assign(known, { ...pull, overruled: known.overruled, told: known.told || pull.told });
    else this.forge.pulls = [pull, ...this.forge.pulls.filter((other) => other !== known)];
    return known?.state !== pull.state;
  }
}

/** False if there is more to do at once. `commented` is an issue that has had a command. */
export async function publish(
  { store, streams, settings, vcs }: Audits,
  stream: AuditStream,
  call: { origin: Origin; signal: AbortSignal; commented?: number },
): Promise<boolean> {
  const { origin, signal, commented } = call;
  const state = await store.read(stream.id);
  const held = heldIn(state, stream, settings);
  if (!held || !settings.repository) return true;
  const broker: Broker = brokerOf(vcs, settings.repository, { origin, signal });
  const performer = new Performer(broker, held, new Map(state.fixes));
  const observer = new Observer(broker, held, streams);
  const forge = await observer.observe(commented);
  const note = (fact: AuditFact) => store.execute(stream.id, { note: fact }, origin);
  held.memory = recalled(held, forge.ledger);
  return new Attempt(held, forge, observer, performer, note).run();
}
