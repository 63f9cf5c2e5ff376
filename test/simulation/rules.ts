import { isDeepStrictEqual } from "node:util";
import type { Post } from "./platform.ts";
import {
  acceptedIn,
  answersAreTrue,
  leasesHaveOneHolder,
  premisesHold,
  readsAreFresh,
  timeIsSound,
} from "./record-rules.ts";
import type { Run } from "./simulate.ts";

export const decided = ({ log }: Run, what: string) =>
  log.decisions.filter(({ type }) => type.startsWith(`fleetlog.${what}.`));

function* tasksEndOnce(run: Run) {
  const lives = new Map<string, string>();
  for (const { type, data } of decided(run, "task"))
    lives.set(data.task, `${lives.get(data.task) ?? ""} ${type.split(".")[2]}`);
  for (const [task, life] of lives)
    if (!/^ submitted( changed)* ended$/.test(life)) yield `${task} was${life}`;
}

function* messagesCountOnce(run: Run) {
  const handled = decided(run, "chat.handled");
  for (const id of new Set(run.messages)) {
    const times = handled.filter(({ data }) => data.key === id).length;
    if (times !== 1) yield `message ${id} was acknowledged, and handled ${times} times`;
  }
}

/** The leases that fleetlog itself takes: on a task's run, and on an effect's attempt. */
function* workHasOneHolder(run: Run) {
  yield* run.runs.filter((one, at) => run.runs.indexOf(one) < at).map((one) => `${one} ran twice`);
  const leases = new Map<string, { attempt: number; expires_at: string }>();
  for (const { id, type, time, data } of decided(run, "effect")) {
    const lease = leases.get(data.key);
    if (type.includes(".leased.")) {
      if (lease && lease.expires_at > time) yield `${id} leased ${data.key}, which was held`;
      leases.set(data.key, data);
    } else if (data.attempt !== undefined) {
      if (lease?.attempt !== data.attempt)
        yield `${id} ended an attempt that did not hold the lease`;
      leases.delete(data.key);
    }
  }
}

/** Nothing can stop a post whose replica froze in the middle of it, and woke after its lease. */
export function wasUnderWay({ by, begunAtMs, shownAtMs }: Post): boolean {
  return by.freezes.some(
    ({ fromMs, untilMs }) =>
      untilMs - fromMs > 5000 && begunAtMs <= untilMs && shownAtMs >= untilMs,
  );
}

function* effectsShowOnce(run: Run) {
  const posts = run.shown.filter(
    (post) => !wasUnderWay(post) || !run.shown.some((one) => one !== post && one.key === post.key),
  );
  const replies = decided(run, "chat.reply");
  const shownFor = (id: string) => posts.filter(({ key }) => key.startsWith(`${id}/`));
  const latestMs = new Map<string, number>();
  for (const { id, data } of replies) {
    const pieces = shownFor(id);
    // Progress is dropped once its task is over.
    if (pieces.length === 0 && data.kind === "progress") continue;
    const text = pieces.map((piece) => piece.text).join("");
    if (text !== data.text) yield `reply ${id} was "${data.text}", and shows as "${text}"`;
    const [first] = pieces;
    if (first && !wasUnderWay(first) && first.shownAtMs < latestMs.get(data.conversation))
      yield `reply ${id} shows before the one ahead of it`;
    if (first && !wasUnderWay(first)) latestMs.set(data.conversation, first.shownAtMs);
  }
}

function* differences(what: string, one, other) {
  if (isDeepStrictEqual(one, other)) return;
  if (!(one instanceof Object && other instanceof Object))
    return yield `${what}: ${JSON.stringify(one)} against ${JSON.stringify(other)}`;
  for (const key of Object.keys({ ...one, ...other }))
    yield* differences(`${what} ${key}`, one[key], other[key]);
}

function* statesAgree({ states: { live, restored, replayed } }: Run) {
  for (const state of live) yield* differences("live against replayed:", state, replayed);
  yield* differences("from a snapshot against live:", restored, live[0]);
}

const setOf = (lines: string[]) => {
  const counts = {};
  for (const line of lines) counts[line] = (counts[line] ?? 0) + 1;
  return counts;
};

function* rowsAgree(run: Run) {
  const { live, rebuilt } = run.rows;
  const canonical = (row) =>
    JSON.stringify(
      Object.keys(row)
        .sort()
        .map((name) => [name, row[name]]),
    );
  for (const table of Object.keys({ ...live, ...rebuilt })) {
    if (table === "checkpoints" || isDeepStrictEqual(live[table], rebuilt[table])) continue;
    const [one, other] = [live, rebuilt].map((rows) => setOf((rows[table] ?? []).map(canonical)));
    yield* differences(`${table}, live against rebuilt:`, one, other);
  }
  const { records, chat, decisions } = run.log;
  const inputs = chat.filter(({ id }, at) => chat.findIndex((one) => one.id === id) === at);
  const fields = new Map(acceptedIn(run).map((event) => [event.record + event.data.field, event]));
  const wanted = {
    event_rows: [
      ["stream", "sequence", "index", "id"],
      [...records, ...inputs, ...decisions],
    ],
    field_rows: [["record", "sequence", "index"], [...fields.values()]],
    task_rows: [["task", "state"], decided(run, "task.ended").map(({ data }) => data)],
  };
  for (const [table, [columns, expected]] of Object.entries(wanted)) {
    const cells = (rows) => setOf(rows.map((row) => columns.map((name) => row[name]).join(" ")));
    yield* differences(`${table} against the log:`, cells(live[table] ?? []), cells(expected));
  }
}

const rules = {
  "no accepted write had a moved premise": premisesHold,
  "no acknowledged write is lost or doubled": answersAreTrue,
  "a read sees every earlier write": readsAreFresh,
  "a lease has one holder": leasesHaveOneHolder,
  "a run or an attempt has one holder": workHasOneHolder,
  "time neither goes back nor runs ahead": timeIsSound,
  "a message is handled once": messagesCountOnce,
  "a task has one terminal": tasksEndOnce,
  "an effect shows once": effectsShowOnce,
  "a snapshot with its tail equals live state": statesAgree,
  "a rebuild equals the live rows": rowsAgree,
  "the fleet recovers": ({ left }: Run) => (left ? [left] : []),
};

export const ruleNames = Object.keys(rules);

/** By each rule that the run broke: the first breach. */
export function breaches(run: Run): Record<string, string> {
  const found = {};
  for (const [name, rule] of Object.entries(rules)) {
    const [first] = rule(run);
    if (first) found[name] = first;
  }
  return found;
}
