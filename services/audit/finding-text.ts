import type { Tracked } from "../../schemas/audits.ts";
import { markerLine } from "../runtime/markdown.ts";
import { codeBlock, limits, paragraphs, prose } from "./text.ts";

const verdicts = {
  confirmed: "confirms it.",
  "needs-triage": "confirms it, and leaves the fix to a person's decision.",
  unconfirmed: "could not evaluate this check here.",
  contradicted: "⚠ evaluated this check here, and did not find it.",
};

export function placeOf({ cluster, namespace, object }: Tracked): string {
  return [cluster, namespace, object].filter(Boolean).join(" › ");
}

function field(name: string, text: string | undefined, max = limits.prose): string | undefined {
  return text ? `**${name}:** ${prose(text, max)}` : undefined;
}

export function remediationOf({ remediation: { kind, path } }: Tracked): string {
  return path ? `${kind}, ${prose(path, limits.name)}` : kind;
}

/** All that is known of a finding. `anchor` goes in the heading, and `fix` at the end. */
export function findingDetail(finding: Tracked, anchor = "", fix?: string): string {
  const { id, evidence, recommendation, remediation, verdict, unlisted } = finding;
  return paragraphs(
    `#### ${anchor}${prose(finding.title, limits.title)} ${markerLine(`finding:${id}`)}`,
    `\`${id}\` · ${finding.severity} · ${prose(placeOf(finding), limits.name)}`,
    field("Impact", finding.impact),
    evidence.command && `**Evidence:**\n\n${codeBlock(evidence.command, "sh")}`,
    evidence.excerpt && codeBlock(evidence.excerpt, "text"),
    verdict && `**The collector** ${verdicts[verdict]}`,
    field("Recommendation", recommendation.action),
    field("Rationale", recommendation.rationale),
    field("Risk", recommendation.risk),
    `**Remediation:** ${remediationOf(finding)}`,
    remediation.note &&
      (remediation.kind === "gcloud"
        ? codeBlock(remediation.note, "sh")
        : field("Note", remediation.note, limits.note)),
    unlisted && codeBlock(unlisted, "yaml"),
    fix,
  );
}
