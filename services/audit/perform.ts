import { FleetlogError } from "../../schemas/errors.ts";
import type { SeenIssue } from "../../schemas/vcs.ts";
import type { LedgerAction, OpenLedger, OpenPull, PullAction } from "./actions.ts";
import { colorOf, staleLabel } from "./labels.ts";
import type { Broker } from "./observe.ts";
import { commitPrefix, keptComment } from "./pull-text.ts";
import type { Held, Pull } from "./situation.ts";

/** Carries actions out through the broker. Each is safe to repeat. */
export class Performer {
  readonly #ensured = new Set<string>();

  constructor(
    private readonly broker: Broker,
    private readonly held: Held,
    private readonly fixes: ReadonlyMap<string, string>,
  ) {}

  async #ensureLabels(labels: readonly string[] = []): Promise<void> {
    for (const name of labels.filter((label) => !this.#ensured.has(label))) {
      await this.broker("label-ensure", { name, color: colorOf(name) });
      this.#ensured.add(name);
    }
  }

  /** `after` is the last ledger's number, so that each ledger has a marker of its own. */
  async openLedger({ title, body, labels }: OpenLedger, after = 0): Promise<SeenIssue> {
    await this.#ensureLabels(labels);
    const marker = `audit-ledger:${this.held.report.run}:${after}`;
    return (await this.broker("issue-create", { title, body, labels, marker })).issue;
  }

  async onLedger(action: LedgerAction): Promise<void> {
    if (action.do === "update-ledger") {
      await this.#ensureLabels(action.change.add_labels);
      await this.broker("issue-update", { number: action.number, ...action.change });
      return;
    }
    const [, answered] = /^audit-(?:acked|refused):(.+)/.exec(action.comment.marker) ?? [];
    const unless = answered ? [`audit-acked:${answered}`, `audit-refused:${answered}`] : [];
    await this.broker("issue-comment", { ...action.comment, unless });
    if (action.do === "close-ledger") await this.broker("issue-close", { number: action.number });
  }

  /** The pull request as it is afterwards. `last` is the newest that its branch has had. */
  async onPull(action: PullAction, last?: Pull): Promise<Pull> {
    if (action.do === "open-pull") return this.#open(action, last);
    const { pull } = action;
    const { number } = pull;
    if (action.do === "warn-pull") {
      await this.broker("proposal-comment", action.comment);
      return { ...pull, told: true };
    }
    const change = action.do === "label-pull" ? action.change : { add_labels: [staleLabel] };
    await this.#ensureLabels(change.add_labels);
    // Without the label our close would be taken for a person's, so the label comes first.
    const { proposal } = await this.broker("proposal-update", { number, ...change });
    if (action.do === "label-pull") return { ...pull, ...proposal };
    if (proposal.state !== "open") return { ...pull, ...proposal, overruled: true };
    await this.broker("proposal-comment", action.comment);
    const closed = await this.broker("proposal-close", { number });
    return { ...pull, ...closed.proposal, overruled: !closed.changed };
  }

  async #open(action: OpenPull, last: Pull | undefined): Promise<Pull> {
    const { branch, title, body, labels } = action;
    let { revision } = await this.broker("branch-view", { branch });
    if (last?.state === "merged" && revision === last.revision) {
      await this.broker("branch-delete", { branch, revision });
      revision = null;
    }
    const isFree =
      revision === null ||
      last?.state === "merged" ||
      (revision === last?.revision && (await this.#isAllOurs(last)));
    if (isFree) await this.#commit(action, revision);
    await this.#ensureLabels(labels);
    const { proposal } = await this.broker("proposal-create", { branch, title, body, labels });
    if (isFree) return proposal;
    // Only a pull request shows whose commits a branch has. A person's version of the fix stands.
    const kept = { number: proposal.number, body: keptComment, marker: "audit-kept" };
    if (await this.#isAllOurs(proposal)) await this.#commit(action, revision);
    else await this.broker("proposal-comment", kept);
    return proposal;
  }

  async #commit({ branch, path, message }: OpenPull, expected: string | null): Promise<void> {
    const content = this.fixes.get(path);
    if (content === undefined) throw new Error(`the log has no content for ${path}`);
    const files = [{ path, content }];
    const base_revision = this.held.report.commit;
    const made = await this.broker("commit", { branch, message, files, base_revision, expected });
    if (made.revision === null)
      throw new FleetlogError(
        "NOT_PROMOTABLE",
        `${made.base} has this content already; has it been applied?`,
      );
  }

  async #isAllOurs({ number, author: us }: Pull): Promise<boolean> {
    const { commits, complete } = await this.broker("proposal-commits", { number });
    const prefix = commitPrefix(this.held.stream.id);
    return (
      complete &&
      commits.every(
        ({ message, author }) => message.startsWith(prefix) && (author ?? us).login === us.login,
      )
    );
  }
}
