import type { AuditStreams } from "../../schemas/audit-streams.ts";
import type { Memory } from "../../schemas/audits.ts";
import { hasCode } from "../../schemas/errors.ts";
import { hasLabel, sameName } from "../../schemas/repositories.ts";
import type { SeenIssue, SeenProposal, Verb, VerbRequest, VerbResult } from "../../schemas/vcs.ts";
import type { Vcs, VcsCall } from "../runtime/vcs.ts";
import { Board, fateOf } from "./groups.ts";
import { fixBranchPrefix } from "./identity.ts";
import { labelsOf } from "./labels.ts";
import { markerValues } from "./markers.ts";
import { stillReproducing } from "./plan.ts";
import { unanswered } from "./replies.ts";
import type { Forge, Held, Pull, Settings, Thread } from "./situation.ts";
import { isOpen } from "./state.ts";

/** The verbs, on one repository and for one purpose. */
export type Broker = <V extends Verb>(
  verb: V,
  request: Omit<VerbRequest<V>, "repository">,
) => Promise<VerbResult<V>>;

export function brokerOf(vcs: Vcs, repository: string, call: VcsCall): Broker {
  return (verb, request) => vcs(verb, { repository, ...request } as VerbRequest<typeof verb>, call);
}

function inScope(names: readonly string[], { scope }: Settings): boolean {
  return scope ? names.includes(scope) : !names.some((name) => name.startsWith("audit-scope:"));
}

function isLedger(issue: SeenIssue, audit: string, settings: Settings): boolean {
  const labelled = labelsOf(audit).every((label) => hasLabel(issue, label));
  return issue.own && labelled && inScope(issue.labels, settings);
}

/** Undefined for one that has been deleted or moved. */
export async function issueNumbered(broker: Broker, number: number | undefined) {
  if (number === undefined) return undefined;
  const found = await broker("issue-view", { number }).catch((error) =>
    hasCode(error, "FORGE_NOT_FOUND") ? undefined : Promise.reject(error),
  );
  return found?.issue;
}

/** A listing can lag, and labels can be taken off, so the one that we know is asked for too. */
export async function findLedger(
  broker: Broker,
  audit: string,
  settings: Settings,
  memory?: Memory,
) {
  const { issues } = await broker("issue-list", { labels: labelsOf(audit, settings.scope) });
  const listed = issues.filter((issue) => isLedger(issue, audit, settings));
  const known =
    listed.find(({ number }) => number === memory?.issue) ??
    (await issueNumbered(broker, memory?.issue));
  if (known?.state === "open" && known.own) listed.push(known);
  return listed.sort((one, other) => other.number - one.number)[0];
}

async function threadOf(broker: Broker, issue: SeenIssue | undefined): Promise<Thread | undefined> {
  return issue && { issue, ...(await broker("issue-comments", { number: issue.number })) };
}

/** Reads what a plan needs of GitHub. */
export class Observer {
  constructor(
    private readonly broker: Broker,
    private readonly held: Held,
    private readonly streams: AuditStreams,
  ) {}

  /** `commented` is an issue that has had a command, and need not be the ledger. */
  async observe(commented?: number): Promise<Forge> {
    const { broker } = this;
    const { stream, settings, memory } = this.held;
    const ledger = await threadOf(broker, await findLedger(broker, stream.id, settings, memory));
    const other =
      commented === ledger?.issue.number ? undefined : await issueNumbered(broker, commented);
    const isFormer =
      other && (other.number === memory?.issue || isLedger(other, stream.id, settings));
    const former = await threadOf(broker, isFormer ? other : undefined);
    const writers = new Map<string, "yes" | "no" | "unknown">();
    for (const { comment } of [...unanswered(ledger), ...unanswered(former)]) {
      const { login } = comment.author;
      if (!writers.has(login)) writers.set(login, (await broker("permission", { login })).write);
    }
    return { ledger, former, writers, pulls: await this.#withHistory(await this.#list()) };
  }

  /** The listing stops at the newest thousand, and a person's close counts however old it is. */
  async pullsOn(branch: string): Promise<Pull[]> {
    const { proposals } = await this.broker("proposal-list", { state: "all", branch });
    return this.#withHistory(proposals.filter(({ fork }) => !fork));
  }

  async #list(): Promise<SeenProposal[]> {
    const { stream, settings } = this.held;
    const branch_prefix = fixBranchPrefix(stream.id);
    const recent = await this.broker("proposal-list", { state: "all", branch_prefix });
    const open = recent.complete
      ? []
      : (await this.broker("proposal-list", { branch_prefix, limit: 10_000 })).proposals;
    const longer = [...this.streams.keys()].filter((id) => id.startsWith(`${stream.id}-`));
    const isOurs = ({ branch, labels, body, fork }: SeenProposal) =>
      !fork &&
      (hasLabel({ labels }, `audit:${stream.id}`) ||
        !longer.some((id) => branch.startsWith(fixBranchPrefix(id)))) &&
      inScope(
        [...labels, ...markerValues(body, "audit-scope").map((id) => `audit-scope:${id}`)],
        settings,
      );
    const byNumber = new Map([...recent.proposals, ...open].map((pull) => [pull.number, pull]));
    return [...byNumber.values()].filter(isOurs);
  }

  /** Asks for the history of only those whose history can change the plan. */
  async #withHistory(pulls: Pull[]): Promise<Pull[]> {
    if (pulls.length === 0) return pulls;
    const board = new Board(this.held.stream.id, this.held.findings, pulls);
    for (const pull of pulls) {
      const { number } = pull;
      const named = board.namedBy(pull);
      const wanted = board.branches.has(pull.branch);
      const mayClose = pull.state === "open" && (!wanted || !named.every(isOpen));
      const mayReplace = fateOf(pull) === "withdrawn" && (wanted || named.some(isOpen));
      if (mayClose || mayReplace) {
        const { events } = await this.broker("issue-events", { number });
        // We never reopen, and never close what has been reopened.
        pull.overruled = events.some(
          ({ event, actor }) =>
            event === "reopened" ||
            (event === "closed" && !sameName(actor.login, pull.author.login)),
        );
      } else if (stillReproducing(pull, board, this.held).length > 0) {
        const { comments } = await this.broker("proposal-comments", { number });
        pull.told = comments.some(
          ({ own, body }) => own && markerValues(body, "audit-persists")[0],
        );
      }
    }
    return pulls;
  }
}
