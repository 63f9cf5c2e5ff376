import type { ChatMessage } from "../../../schemas/chat.ts";
import type { Origin } from "../../../schemas/envelope.ts";
import type { Account } from "../../../schemas/forge.ts";
import { type Ask, type PassReason, reviewRequested } from "../../../schemas/reviews.ts";
import { elapsedMs } from "../../../schemas/time.ts";
import { EffectFailure, type ReactorKind, subjectOf } from "../../../streams/index.ts";
import { redactText } from "../../runtime/redaction.ts";
import { appendMessage } from "../../runtime/tasks.ts";
import type { VcsCall } from "../../runtime/vcs.ts";
import { gitopsActor, nameOf, patience, shard } from "../conventions.ts";
import { issueBrief, reviewBrief } from "./briefs.ts";
import type { Order } from "./decide.ts";
import { type Desk, mayWrite, refusalOf, unlessGone } from "./desk.ts";
import {
  answeredMarker,
  deafnessOf,
  exclusionOf,
  isHeard,
  ownMarkers,
  refusedMarker,
  statusLabels,
} from "./scope.ts";
import { triggerOf } from "./trigger.ts";

/** GitHub's listings can be a moment behind its webhooks. */
const looksForComment = 4;
const maxLabellers = 10;

type Task = Pick<ChatMessage, "text" | "grants" | "pullRequest">;
type Verdict = { order: Order; task?: Task };

function pass(ask: Ask, reason: PassReason): Verdict {
  return { order: { pass: ask, reason } };
}

/** On the thread as it is now, since an input may be late and its comment edited. */
async function judgeComment(desk: Desk, seen: Ask, call: VcsCall, attempt: number) {
  const { repository, number, key } = seen;
  const [{ proposal }, { comments, complete }, writes] = await Promise.all([
    desk.vcs("proposal-view", { repository, number }, call),
    desk.vcs("proposal-comments", { repository, number }, call),
    mayWrite(desk, seen, call),
  ]);
  const deafness = deafnessOf(proposal);
  if (deafness) return pass(seen, deafness);
  if (!complete) return pass(seen, "thread-too-long");
  const markers = ownMarkers(comments);
  if (markers.includes(answeredMarker(key)) || markers.includes(refusedMarker(key)))
    return pass(seen, "already-answered");
  const comment = comments.find(({ node_id }) => node_id === key);
  if (!comment && attempt < looksForComment) throw new Error("the comment is not in the thread");
  const trigger = comment && triggerOf(comment.body, proposal.author.login);
  if (!trigger) return pass(seen, "withdrawn");
  const ask = { ...seen, text: redactText(trigger.request) };
  if (trigger.declined) return pass(ask, "declined");
  if (!writes) return { order: refusalOf(ask, comments) };
  const grants = desk.settings.FLEETLOG_REVIEW_GRANTS;
  const text = reviewBrief(ask, proposal, comments, grants.includes("suggest"));
  const pullRequest = { repository, branch: proposal.branch, number };
  return { order: { accept: ask }, task: { text, grants, pullRequest } };
}

async function judgeIssue(desk: Desk, seen: Ask, call: VcsCall, claimed: boolean) {
  const thread = { repository: seen.repository, number: seen.number };
  const [{ issue }, { comments }] = await Promise.all([
    desk.vcs("issue-view", thread, call),
    desk.vcs("issue-comments", thread, call),
  ]);
  const exclusion = exclusionOf(issue, { claimed });
  if (exclusion) return pass(seen, exclusion);
  const vouches = async (account: Account) =>
    isHeard(account, desk.settings) && mayWrite(desk, { ...thread, login: account.login }, call);
  const accept = ({ login }: Account): Verdict => {
    const ask = { ...seen, login };
    const grants = desk.settings.FLEETLOG_REVIEW_GRANTS.filter((grant) => grant === "exec");
    return { order: { accept: ask }, task: { text: issueBrief(ask, issue, comments), grants } };
  };
  if (await vouches(issue.author)) return accept(issue.author);
  if (issue.labels.length === 0) return pass(seen, "no-write-access");
  const { events } = await desk.vcs("issue-events", thread, call);
  const standing = events.filter(
    ({ event, label = "" }) =>
      event === "labeled" && issue.labels.includes(label) && label !== statusLabels.working,
  );
  const labellers = new Map(standing.reverse().map(({ actor }) => [actor.login, actor]));
  for (const labeller of [...labellers.values()].slice(0, maxLabellers)) {
    if (await vouches(labeller)) return accept(labeller);
  }
  return pass(seen, "no-write-access");
}

async function admit(desk: Desk, ask: Ask, call: VcsCall & { origin: Origin }, attempt: number) {
  const before = desk.reviews.peek(shard)?.state.requests.get(ask.key);
  const judging: Promise<Verdict> = ask.comment
    ? judgeComment(desk, ask, call, attempt)
    : judgeIssue(desk, ask, call, before?.status === "accepted");
  const { order, task } = (await unlessGone(judging)) ?? pass(ask, "withdrawn");
  await desk.execute(order, call.origin);
  const request = desk.reviews.peek(shard)?.state.requests.get(ask.key);
  if (!task || request?.status !== "accepted" || !request.accepted) return;
  const { message, start_at } = request.accepted;
  const afterMs = start_at > request.since ? elapsedMs(new Date().toISOString(), start_at) : 0;
  if (afterMs > 0) throw new EffectFailure(`its turn is at ${start_at}`, { afterMs });
  const origin = { ...call.origin, actor: `github:${request.ask.login}`, onbehalfof: undefined };
  const address = { platform: "github", channel: nameOf(ask) } as const;
  const conversation = `github:${nameOf(ask)}`;
  await appendMessage(desk.chat, message, origin, {
    ...task,
    conversation,
    address,
    record: desk.recordOf(ask),
  });
}

/** Finds out from GitHub what becomes of each request, and gives the gateway those accepted. */
export function admissionReactor(desk: Desk): ReactorKind<Ask> {
  return {
    ...patience,
    name: "review-requests",
    stream: "DECISIONS",
    filter: subjectOf("DECISIONS", "reviews", shard),
    types: [reviewRequested],
    plan({ id, data }) {
      const ask = data as Ask;
      // By author, so that one whose access is unknown holds up nobody else.
      return [{ key: id, target: `${nameOf(ask)} ${ask.login}`, input: ask }];
    },
    async ensure({ key, input: ask }, signal, attempt, cause) {
      const origin = { ...cause, actor: gitopsActor, causationid: key };
      await desk.reviews.read(shard);
      await admit(desk, ask, { origin, signal }, attempt);
    },
  };
}
