import { FleetlogError } from "../../../schemas/errors.ts";
import type { TaskScope } from "../../../schemas/keys.ts";
import { sameName } from "../../../schemas/repositories.ts";
import { isChanging, type Verb } from "../../../schemas/vcs.ts";
import { withoutMarkers } from "../../runtime/markdown.ts";

export interface AnyRequest {
  repository: string;
  branch?: string;
  number?: number;
  body?: string;
  marker?: string;
  record?: string;
}

/** The request as a task may make it. Throws if it reaches beyond the task's pull request. */
export function confined(verb: Verb, request: AnyRequest, task: TaskScope): AnyRequest {
  const { pullRequest: pull } = task;
  if (pull) {
    const onBranch = ["publish", "commit"].includes(verb) && request.branch === pull.branch;
    const inThread =
      ["proposal-comment", "proposal-update"].includes(verb) && request.number === pull.number;
    const allowed = onBranch || inThread || !isChanging(verb);
    if (!allowed || !sameName(request.repository, pull.repository)) {
      const message = `this task may only amend or answer ${pull.repository}#${pull.number}`;
      throw new FleetlogError("FORBIDDEN", message);
    }
  }
  // What a model writes appears under our name, where a marker would count.
  if (request.marker) throw new FleetlogError("FORBIDDEN", "a task may not write markers");
  const body = request.body && withoutMarkers(request.body);
  return { ...request, body, record: request.record ?? task.record };
}
