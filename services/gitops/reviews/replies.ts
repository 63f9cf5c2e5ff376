import { type GatewayFact, taskEnded } from "../../../schemas/chat.ts";
import type { Effect } from "../../../schemas/effects.ts";
import type { Envelope, Origin, Stored } from "../../../schemas/envelope.ts";
import {
  type Ask,
  issueStalled,
  type ReviewFact,
  reviewAccepted,
  reviewRefused,
  type Thread,
} from "../../../schemas/reviews.ts";
import type { ReactorKind } from "../../../streams/index.ts";
import { isFinalRefusal, type VcsCall } from "../../runtime/vcs.ts";
import { gitopsActor, nameOf, patience, shard } from "../conventions.ts";
import {
  answerComment,
  claimComment,
  type Outcome,
  refusalComment,
  reportOf,
  stalledComment,
} from "./comments.ts";
import { type Desk, mayWrite, refusalOf, unlessGone } from "./desk.ts";
import { answeredMarker, refusedMarker, statusLabels } from "./scope.ts";

type Reply =
  | { accepted: Ask; task: string }
  | { refused: Ask }
  | { ended: Outcome }
  | { stalled: Thread; idleSince: string };
type Call = VcsCall & { origin: Origin };

const threadOf = ({ repository, number }: Thread): Thread => ({ repository, number });

/** A task's replies share a target, so that an issue is claimed before it is released. */
function plan(envelope: Envelope): Effect<Reply>[] {
  const event = envelope as Stored<ReviewFact | GatewayFact>;
  const effect = (target: string, input: Reply) => [{ key: event.id, target, input }];
  if (event.type === reviewAccepted)
    return effect(event.data.task, { accepted: event.data, task: event.data.task });
  if (event.type === reviewRefused && event.data.told)
    return effect(nameOf(event.data), { refused: event.data });
  if (event.type === issueStalled)
    return effect(nameOf(event.data), { stalled: event.data, idleSince: event.data.idle_since });
  if (event.type !== taskEnded || event.data.platform !== "github") return [];
  const { task, state, text } = event.data;
  return effect(task, { ended: { task, state, text } });
}

async function acknowledge({ vcs }: Desk, ask: Ask, task: string, call: Call): Promise<void> {
  const thread = threadOf(ask);
  const { comment } = ask;
  if (!comment) {
    await vcs("issue-update", { ...thread, add_labels: [statusLabels.working] }, call);
    const marker = `agent-claimed:${task}`;
    await vcs("issue-comment", { ...thread, body: claimComment(ask), marker }, call);
  } else if (comment.kind !== "review") {
    // A reaction that GitHub will not take must not hold up the answer.
    await vcs("proposal-acknowledge", { ...thread, comment }, call).catch((error) =>
      isFinalRefusal(error) ? undefined : Promise.reject(error),
    );
  }
}

async function answer(desk: Desk, ask: Ask, outcome: Outcome, call: Call): Promise<void> {
  const thread = threadOf(ask);
  if (!(await mayWrite(desk, ask, call))) {
    const { comments } = await desk.vcs("proposal-comments", thread, call);
    return desk.execute(refusalOf(ask, comments), call.origin);
  }
  const pushes = await desk.pushesOf(outcome.task);
  const listed =
    pushes.length > 0 ? (await desk.vcs("proposal-commits", thread, call)).commits : [];
  const commits = listed.map(({ revision }) => revision).filter((one) => pushes.includes(one));
  const markers = { marker: answeredMarker(ask.key), unless: [refusedMarker(ask.key)] };
  const body = answerComment(ask, outcome, commits);
  await desk.vcs("proposal-comment", { ...thread, body, ...markers }, call);
  const as = outcome.state === "completed" ? "answered" : "failed";
  await desk.execute({ answered: outcome.task, as }, call.origin);
}

async function report(desk: Desk, ask: Ask, outcome: Outcome, call: Call): Promise<void> {
  const thread = threadOf(ask);
  const { body, resolved } = reportOf(outcome);
  const as = resolved ? "resolved" : "escalated";
  await desk.vcs("issue-comment", { ...thread, body, marker: answeredMarker(outcome.task) }, call);
  await release(desk, thread, statusLabels[as], call);
  if (resolved) await desk.vcs("issue-close", thread, call);
  await desk.execute({ answered: outcome.task, as }, call.origin);
}

async function release({ vcs }: Desk, issue: Thread, label: string, call: Call): Promise<void> {
  // The new label first: an issue with neither would be taken up again.
  await vcs("issue-update", { ...issue, add_labels: [label] }, call);
  await vcs("issue-update", { ...issue, remove_labels: [statusLabels.working] }, call);
}

async function reply(desk: Desk, input: Reply, call: Call): Promise<void> {
  if ("accepted" in input) return acknowledge(desk, input.accepted, input.task, call);
  if ("refused" in input) {
    const { refused: ask } = input;
    const markers = { marker: refusedMarker(ask.key), unless: [answeredMarker(ask.key)] };
    const comment = { ...threadOf(ask), body: refusalComment(ask), ...markers };
    await desk.vcs("proposal-comment", comment, call);
  } else if ("stalled" in input) {
    const issue = threadOf(input.stalled);
    const marker = `agent-stalled:${input.idleSince}`;
    await desk.vcs("issue-comment", { ...issue, body: stalledComment, marker }, call);
    await release(desk, issue, statusLabels.escalated, call);
  } else {
    const { task } = input.ended;
    const state = (await desk.reviews.read(shard))?.state;
    const request = state?.requests.get(state.tasks.get(task) ?? "");
    if (request?.accepted?.task !== task || request.status === "settled") return;
    const { ask } = request;
    const origin = { ...call.origin, onbehalfof: `github:${ask.login}` };
    await (ask.comment ? answer : report)(desk, ask, input.ended, { ...call, origin });
  }
}

/** Everything that is said or changed in a thread. Each comment is made once, by its marker. */
export function replyReactor(desk: Desk): ReactorKind<Reply> {
  return {
    ...patience,
    name: "review-replies",
    stream: "DECISIONS",
    types: [reviewAccepted, reviewRefused, issueStalled, taskEnded],
    plan,
    ensure: ({ input }, signal, _attempt, origin) =>
      unlessGone(reply(desk, input, { origin: { ...origin, actor: gitopsActor }, signal })),
  };
}
