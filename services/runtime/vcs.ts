import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import type { Verb, VerbRequest, VerbResult } from "../../schemas/vcs.ts";
import { EffectFailure } from "../../streams/index.ts";
import type { Runtime } from "./service.ts";

export interface VcsCall {
  origin?: Partial<Origin>;
  signal: AbortSignal;
}

/** The broker's version-control verbs. A refusal is thrown as `Refused`. */
export type Vcs = <V extends Verb>(
  verb: V,
  request: VerbRequest<V>,
  call: VcsCall,
) => Promise<VerbResult<V>>;

export function vcsOf(runtime: Pick<Runtime, "ownApi">, identity: string): Vcs {
  const api = runtime.ownApi(identity, ["vcs"]);
  return (verb, body, call) => api(`/v1/vcs/${verb}`, { body, ...call });
}

/** Every page of a snapshot, all at one commit. */
export async function* snapshotPages(vcs: Vcs, request: VerbRequest<"snapshot">, call: VcsCall) {
  let page = await vcs("snapshot", request, call);
  yield page;
  while (page.next !== null) {
    page = await vcs("snapshot", { ...request, ref: page.revision, after: page.next }, call);
    yield page;
  }
}

/** Whether the broker or GitHub refused the request itself, rather than being busy or away. */
export function isFinalRefusal(error: unknown): error is FleetlogError {
  return error instanceof FleetlogError && error.status < 500 && error.status !== 429;
}

/** For a reactor to throw, so that it waits for as long as GitHub asked. */
export function effectFailureOf(error: unknown): unknown {
  const seconds = error instanceof FleetlogError && Number(error.body.retry_after_seconds);
  return seconds ? new EffectFailure(error.message, { afterMs: seconds * 1000 }) : error;
}
