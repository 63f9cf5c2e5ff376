import { setTimeout as sleep } from "node:timers/promises";
import { splitRecord } from "../../../schemas/names.ts";
import { type Outdated, suggestionOutdated } from "../../../schemas/suggestions.ts";
import { lastSequence, type ReactorKind, subjectOf } from "../../../streams/index.ts";
import type { OwnApi } from "../../runtime/own-api.ts";
import type { Vcs } from "../../runtime/vcs.ts";
import { gitopsActor, patience, shard } from "../conventions.ts";
import { isGone, movedSince } from "./citations.ts";
import { cites, outdatedComment } from "./description.ts";
import {
  digestOf,
  isForgotten,
  keyOf,
  rememberDays,
  type Suggestions,
  type Watch,
} from "./kind.ts";
import { standingOf } from "./rules.ts";

const lookEveryMs = 250;

/**
 * Compares each citation with its record as it is now, whenever the class has been written to.
 * Since it follows no events, it cannot miss one that raced a submit or came during an outage.
 */
export async function watchCitations(suggestions: Suggestions, api: OwnApi, signal: AbortSignal) {
  const lookedAt = new WeakMap<Watch, number>();
  for (;;) {
    await sleep(lookEveryMs, undefined, { signal });
    const heads = new Map<string, number>();
    const failures: unknown[] = [];
    for (const [key, watch] of [...(suggestions.peek(shard)?.state.watches ?? [])]) {
      const subject = subjectOf("RECORDS", splitRecord(watch.record).className);
      const head = heads.get(subject) ?? (await lastSequence(suggestions.log, "RECORDS", subject));
      heads.set(subject, head);
      if (lookedAt.get(watch) === head) continue;
      await look(suggestions, api, key, watch, signal).then(
        () => lookedAt.set(watch, head),
        (error) => failures.push(error),
      );
    }
    if (failures.length > 0) throw failures[0];
  }
}

async function look(
  suggestions: Suggestions,
  api: OwnApi,
  key: string,
  watch: Watch,
  signal: AbortSignal,
): Promise<void> {
  const { onbehalfof, correlationid, since } = watch;
  const origin = { actor: gitopsActor, onbehalfof, correlationid };
  const lapse = (reason: string) => suggestions.execute(shard, { lapse: key, reason }, origin);
  if (isForgotten(since, new Date().toISOString()))
    return lapse(`it was watched for ${rememberDays} days`);
  try {
    const moved = await movedSince(api, watch, signal);
    if (moved.length > 0) await suggestions.execute(shard, { outdate: key, moved }, origin);
  } catch (error) {
    if (!isGone(error)) throw error;
    await lapse(error.message);
  }
}

/** Tells the open pull request, once, that its plan has moved. */
export function outdatedReactor(vcs: Vcs): ReactorKind<Outdated> {
  return {
    ...patience,
    name: "outdated-plans",
    stream: "DECISIONS",
    filter: subjectOf("DECISIONS", "suggestions", shard),
    types: [suggestionOutdated],
    plan({ id, data }) {
      const input = data as Outdated;
      return [{ key: id, target: keyOf(input, input.citation), input }];
    },
    async ensure({ input }, signal, _attempt, origin) {
      const { repository, branch, citation, number, opens_by } = input;
      const call = { origin, signal };
      const { proposals } = await vcs("proposal-list", { repository, branch }, call);
      const { open } = standingOf(null, proposals);
      if (open?.own && (open.number === number || cites(open.body, citation))) {
        const marker = `agent-outdated:${digestOf(citation)}`;
        const comment = { repository, number: open.number, body: outdatedComment(input), marker };
        return (await vcs("proposal-comment", comment, call)).comment.url;
      }
      if (opens_by && opens_by > new Date().toISOString())
        throw new Error("its pull request may be about to open");
      return "no pull request is open";
    },
  };
}
