import { z } from "zod";
import { FleetlogError } from "../../../schemas/errors.ts";
import { ThreadEvent } from "../../../schemas/forge.ts";
import { GithubAccount, GithubIssue } from "../../runtime/github-objects.ts";
import { absent, findOrMake, parsed } from "./api.ts";
import type { Call, Handlers } from "./call.ts";
import {
  Closing,
  closeThread,
  marked,
  maxSearched,
  ownership,
  updateThread,
  withMarker,
} from "./threads.ts";

/** GitHub gives pull requests as issues too. They become undefined. */
export const IssueOnly = z
  .object({ pull_request: z.object({}) })
  .transform(() => undefined)
  .or(GithubIssue);

const GithubEvent = z
  .object({
    node_id: z.string(),
    event: z.string(),
    actor: GithubAccount,
    label: z.object({ name: z.string() }).optional(),
    created_at: z.string(),
  })
  .transform((event) => ThreadEvent.safeParse({ ...event, label: event.label?.name }).data);

const Label = z.object({ color: z.string(), description: z.string().nullable() });

async function listIssues(call: Call, query: Record<string, string>, limit: number) {
  const withOwn = await ownership(call);
  const schema = IssueOnly.transform((issue) => issue && withOwn(issue));
  return call.api.list("/issues", query, schema, limit);
}

/** The newest are read unfiltered, so that a repeat does not hang on GitHub's filter by author. */
async function markedIssue(call: Call, marker: string) {
  const newest = await listIssues(call, { state: "all" }, 20);
  const found = marked({ ...newest, complete: true }, [marker]);
  if (found || newest.complete) return found;
  const query = { state: "all", creator: (await call.self()).login };
  return marked(await listIssues(call, query, maxSearched), [marker]);
}

async function viewIssue(call: Call, number: number) {
  const answer = { data: await call.api.get(`/issues/${number}`, z.unknown()) };
  const issue = parsed(IssueOnly, answer);
  if (!issue)
    throw new FleetlogError("FORGE_NOT_FOUND", `#${number} is a pull request, not an issue`);
  const closed_by = issue.state === "closed" ? parsed(Closing, answer).closed_by : null;
  return { issue: (await ownership(call))(issue), closed_by };
}

export const issueVerbs: Handlers<
  `issue-${"create" | "list" | "view" | "update" | "close" | "events"}` | "label-ensure"
> = {
  async "issue-create"(call, { title, body, labels, marker }) {
    const withOwn = await ownership(call);
    const issue = { title, body: withMarker(body, marker), labels };
    const { value, created } = await findOrMake(
      async () => (marker ? markedIssue(call, marker) : undefined),
      async () => withOwn(parsed(GithubIssue, await call.api.write("POST", "/issues", issue))),
    );
    if (created) await call.changed({ number: value.number, url: value.url });
    return { issue: value, created };
  },

  async "issue-list"(call, { state, labels, limit }) {
    const { items, complete } = await listIssues(call, { state, labels: labels.join() }, limit);
    return { issues: items, complete };
  },

  "issue-view": (call, { number }) => viewIssue(call, number),

  async "issue-update"(call, request) {
    const { issue } = await viewIssue(call, request.number);
    if (!issue.own && (request.title ?? request.body) !== undefined) {
      const message = `#${issue.number} is ${issue.author.login}'s; only its labels may be changed`;
      throw new FleetlogError("FORBIDDEN", message);
    }
    const changed = await updateThread(call, issue, request);
    return { issue: changed ? (await viewIssue(call, issue.number)).issue : issue, changed };
  },

  async "issue-close"(call, { number, reason }) {
    const { issue } = await viewIssue(call, number);
    const changed = await closeThread(call, issue, reason);
    return { issue: changed ? (await viewIssue(call, number)).issue : issue, changed };
  },

  async "issue-events"(call, { number }) {
    const path = `/issues/${number}/events`;
    const { items, complete } = await call.api.list(path, {}, GithubEvent, maxSearched);
    return { events: items, complete };
  },

  async "label-ensure"(call, { name, description, ...request }) {
    const { api } = call;
    const color = request.color.toLowerCase();
    const path = `/labels/${encodeURIComponent(name)}`;
    const { value: label, created } = await findOrMake(
      () => api.get(path, Label).catch(absent),
      async () => parsed(Label, await api.write("POST", "/labels", { name, color, description })),
    );
    const described = description === undefined || description === (label.description ?? "");
    const differs = label.color.toLowerCase() !== color || !described;
    if (differs) await api.write("PATCH", path, { color, description });
    if (created || differs) await call.changed({ label: name });
    return { changed: created || differs };
  },
};
