import { FleetlogError } from "../../../schemas/errors.ts";
import {
  type ManagedRepository,
  managedRepository,
  protectedBranch,
} from "../../../schemas/repositories.ts";
import {
  type Citation,
  type CommitsSuggestion,
  type FilesSuggestion,
  type Prepared,
  type PrepareRequest,
  type Repeat,
  type Submitted,
  type SuggestionFact,
  suggestionRefused,
  suggestionRequested,
  suggestionSubmitted,
  type Topic,
} from "../../../schemas/suggestions.ts";
import { maxBodyLength } from "../../../schemas/vcs.ts";
import type { Moved } from "../../../schemas/writes.ts";
import { inert } from "../../runtime/markdown.ts";
import type { ToolCall } from "../../runtime/mcp.ts";
import { redactText } from "../../runtime/redaction.ts";
import { isFinalRefusal, type Vcs, type VcsCall } from "../../runtime/vcs.ts";
import { shard } from "../conventions.ts";
import { type Change, changeOf } from "./changes.ts";
import type { Citations } from "./citations.ts";
import { carries, describe } from "./description.ts";
import { digest, type Suggestions } from "./kind.ts";
import {
  assertMayChange,
  assertMayExtend,
  closedMeanwhile,
  type Standing,
  standingOf,
} from "./rules.ts";

export type Suggestion = FilesSuggestion | CommitsSuggestion;
export type Call = ToolCall & { signal: AbortSignal };

export interface Parts {
  vcs: Vcs;
  suggestions: Suggestions;
  citations: Citations;
  managed: readonly ManagedRepository[];
  /** The ids of the audit streams, whose branches are their own. */
  audits: readonly string[];
}

export function onBehalf({ origin, signal }: Call): VcsCall {
  return { origin: { ...origin, onbehalfof: origin.onbehalfof ?? origin.actor }, signal };
}

export function repositoryOf({ managed }: Parts, name: string | undefined, { caller }: Call) {
  return managedRepository(managed, name ?? caller.task?.pullRequest?.repository).repository;
}

export async function inspect(vcs: Vcs, topic: Topic, call: VcsCall) {
  const [view, { proposals }] = await Promise.all([
    vcs("branch-view", topic, call),
    vcs("proposal-list", { ...topic, state: "all" }, call),
  ]);
  return { view, standing: standingOf(view.revision, proposals) };
}

async function changeable({ vcs }: Parts, topic: Topic, call: Call): Promise<Standing> {
  const { view, standing } = await inspect(vcs, topic, onBehalf(call));
  if (view.protected) throw protectedBranch(topic.branch);
  assertMayExtend(call.caller.task, standing);
  return standing;
}

export async function prepare(
  parts: Parts,
  request: PrepareRequest,
  call: Call,
): Promise<Prepared> {
  const repository = repositoryOf(parts, request.repository, call);
  const topic = { repository, branch: request.branch };
  assertMayChange(call.caller.task, topic, parts.audits);
  const { open, spent } = await changeable(parts, topic, call);
  const cloned = await parts.vcs("clone", spent ? { repository } : topic, onBehalf(call));
  const revision = spent ? null : cloned.revision;
  const pull_request = open ? { number: open.number, url: open.url } : null;
  return { ...topic, ...cloned, revision, pull_request };
}

/** Sends a change up, and opens or refreshes its pull request. It is safe to repeat. */
export async function submit(parts: Parts, request: Suggestion, call: Call): Promise<Submitted> {
  const { caller, origin, signal } = call;
  const topic = {
    repository: repositoryOf(parts, request.repository, call),
    branch: request.branch,
  };
  const citation = citationOf(request);
  // What is watched is what the description cites, and a confined task leaves that as it is.
  const about = { ...topic, citation: caller.task?.pullRequest ? undefined : citation };
  const record = citation?.record ?? caller.task?.record;
  const note = (fact: SuggestionFact) =>
    parts.suggestions.execute(shard, { note: { ...fact, record } }, origin);
  try {
    assertMayChange(caller.task, topic, parts.audits);
    const repeat = repeatOf(request, call);
    const earlier = repeat && (await earlierAnswer(parts.suggestions, repeat));
    if (earlier) return earlier;
    if (citation) await parts.citations.assertFresh(caller, citation, signal);
    const standing = await changeable(parts, topic, call);
    const change = changeOf(request);
    const words = wordsFor(request, change, standing, call);
    await note({ type: suggestionRequested, data: { ...about, title: words?.title } });
    const { head, pushed } = await send(parts.vcs, topic, change, standing, onBehalf(call));
    const pull = await propose(parts.vcs, { ...topic, record }, words, standing, onBehalf(call));
    const submitted = { ...topic, ...pull, head, pushed };
    const data = { ...submitted, ...about, task: caller.task?.id, repeat };
    await note({ type: suggestionSubmitted, outcome: "accepted", data });
    return submitted;
  } catch (error) {
    if (!isFinalRefusal(error)) throw error;
    const { message, moved } = error.body as { message?: string; moved?: Moved[] };
    await note({
      type: suggestionRefused,
      outcome: error.code,
      data: { ...about, message, moved },
    });
    throw error;
  }
}

function repeatOf(request: Suggestion, { origin }: Call): Repeat | undefined {
  const { idempotency_key: key } = request;
  if (key === undefined) return undefined;
  return { key: digest([origin.actor, origin.onbehalfof, key]), hash: digest(request) };
}

async function earlierAnswer(suggestions: Suggestions, { key, hash }: Repeat) {
  const answer = (await suggestions.read(shard))?.state.answers.get(key);
  if (!answer || answer.hash === hash) return answer?.submitted;
  throw new FleetlogError("IDEMPOTENCY_KEY_REUSED", "this key was used for another suggestion");
}

function citationOf({ record, based_on }: Suggestion): Citation | undefined {
  if (record && based_on) return { record, based_on: [...new Set(based_on)] };
  if (!record && !based_on) return undefined;
  const message = "a citation needs both the record and the premises that it is based on";
  throw new FleetlogError("INVALID_REQUEST", message);
}

type Words = { title: string; body: string } | undefined;

/** None for a confined task: the description may be an audit's, and a reviewer has read it. */
function wordsFor(request: Suggestion, change: Change, standing: Standing, call: Call): Words {
  const { caller, origin } = call;
  if (caller.task?.pullRequest) return undefined;
  const { open, closed, spent } = standing;
  const id = digest(change.identity);
  const done =
    spent?.revision === change.builtOn ? spent : closed.find((one) => carries(one.body, id));
  if (done && !open) throw closedMeanwhile(done);
  const title = request.title ? inert(redactText(request.title), "plain") : open?.title;
  if (!title) throw new FleetlogError("INVALID_REQUEST", "a new pull request needs a title");
  const asker = origin.onbehalfof ?? origin.actor;
  const through = asker === origin.actor ? undefined : origin.actor;
  const round = { asker, through, change: id, citation: citationOf(request), body: request.body };
  const body = describe(round, open?.body);
  if (body.length <= maxBodyLength) return { title, body };
  throw new FleetlogError("TOO_LARGE", `the description is over ${maxBodyLength} characters`);
}

async function send(vcs: Vcs, topic: Topic, change: Change, standing: Standing, call: VcsCall) {
  const { spent } = standing;
  if (spent) await vcs("branch-delete", { ...topic, revision: spent.revision }, call);
  const now = spent ? { ...standing, tip: null } : standing;
  const { revision, changed } = await change.send(vcs, topic, now, call);
  if (revision) return { head: revision, pushed: changed };
  throw new FleetlogError("NOTHING_TO_SUBMIT", "the base branch has all of this already");
}

async function propose(
  vcs: Vcs,
  { record, ...topic }: Topic & { record?: string },
  words: Words,
  { open }: Standing,
  call: VcsCall,
) {
  const { proposal, created } = open
    ? { proposal: open, created: false }
    : await vcs("proposal-create", { ...topic, title: "", body: "", ...words, record }, call);
  const { number, url, title, body } = proposal;
  if (words && !created && (words.title !== title || words.body !== body))
    await vcs("proposal-update", { repository: topic.repository, number, ...words }, call);
  return { number, url, opened: created };
}
