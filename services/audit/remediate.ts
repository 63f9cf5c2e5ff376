import { randomBytes } from "node:crypto";
import {
  type FixRequest,
  fixRequested,
  type Remediated,
  type RemediateRequest,
} from "../../schemas/audits.ts";
import type { Origin } from "../../schemas/envelope.ts";
import { FleetlogError } from "../../schemas/errors.ts";
import { later } from "../../schemas/time.ts";
import { describe } from "./actions.ts";
import { brokerUnavailable } from "./inputs.ts";
import { brokerOf, Observer } from "./observe.ts";
import { actionsOf, plan } from "./plan.ts";
import { type Audits, heldIn } from "./publish.ts";
import { answerLine, whyNotPromotable } from "./requests.ts";
import { streamNamed } from "./streams.ts";
import { published } from "./waiting.ts";

/** Opens the pull requests for these findings of the last run. It never overrules a close. */
export async function remediate(
  { store, streams, settings, vcs }: Audits,
  audit: string,
  { findings: targets, dry_run, wait_seconds: seconds }: RemediateRequest,
  call: { origin: Origin; signal: AbortSignal },
): Promise<Remediated> {
  const stream = streamNamed(streams, audit);
  if (!settings.repository)
    throw new FleetlogError(
      "NOT_CONFIGURED",
      "there is no GitOps repository; set FLEETLOG_REPOSITORIES",
    );
  const state = await store.read(audit);
  const held = heldIn(state, stream, settings);
  if (!held) throw new FleetlogError("NOT_FOUND", `no run of ${audit} has finished yet`);
  const refusals = targets.flatMap((id) => {
    const why = id !== "all" && whyNotPromotable(state.findings.get(id));
    return why ? [`${id} ${why}`] : [];
  });
  if (refusals.length > 0) throw new FleetlogError("NOT_PROMOTABLE", refusals.join("\n"));
  const id = randomBytes(8).toString("hex");
  const at = later(new Date().toISOString(), held.report.at);
  const request: FixRequest = { id, targets, at, by: "api" };
  if (dry_run) {
    const observer = new Observer(brokerOf(vcs, settings.repository, call), held, streams);
    const planned = plan(
      { ...held, requests: [request] },
      await observer.observe().catch(brokerUnavailable),
    );
    const answers = (planned.answers.get(id) ?? []).map((answer) =>
      answerLine(answer.group ? { ...answer, text: "would be opened" } : answer),
    );
    return { publication: "dry-run", answers, actions: actionsOf(planned).map(describe) };
  }
  const { answers, ...publication } = await published(
    store,
    audit,
    {
      seconds,
      signal: call.signal,
      until: ({ answers }) => answers.some((one) => one.request === id),
    },
    () =>
      store.execute(audit, { note: { type: fixRequested, data: { audit, request } } }, call.origin),
  );
  return { ...publication, answers: answers.find((one) => one.request === id)?.lines ?? [] };
}
