import type { Tracked } from "../../schemas/audits.ts";
import { markerLine } from "../runtime/markdown.ts";
import { findingDetail } from "./finding-text.ts";
import type { Group } from "./groups.ts";
import { findingsBlock } from "./markers.ts";
import type { Held } from "./situation.ts";
import { codeBlock, limits, listed, paragraphs, plainLine, prose } from "./text.ts";

/** The findings past these are still kept from an automatic proposal, by their branch. */
const maxNamed = 250;
const maxNamedInCommit = 20;

export function commitPrefix(audit: string): string {
  return `fix(${audit}): remediate `;
}

const more = (number: number) => (number > 0 ? ` (+${number} more)` : "");

/** `requests` are the ids of those who asked for it. With none it counts against the run's cap. */
export function pullText(
  { stream, report, settings }: Held,
  group: Group,
  issue: number,
  requests: string[],
) {
  const { findings, path } = group;
  const ids = findings.map(({ id }) => id);
  const causes = requests.slice(0, 20).map((id) => `audit-request:${id}`);
  if (causes.length === 0) causes.push(`audit-run:${report.run}`);
  const title = plainLine(findings[0]?.title ?? "", 180);
  return {
    title: `fix(${stream.id}): ${title}${more(ids.length - 1)}`,
    message: `${commitPrefix(stream.id)}${ids.slice(0, maxNamedInCommit).join(", ")}${more(ids.length - maxNamedInCommit)}`,
    body: paragraphs(
      `Part of #${issue}`,
      `${prose(stream.name)} proposes this change to ${prose(path, limits.name)}. Close it to refuse the fix: it is then proposed again only on request.`,
      listed(findings, { rows: 20, characters: 28_000 }, (one) => `${findingDetail(one)}\n`),
      findingsBlock(ids.slice(0, maxNamed)),
      [...causes, ...(settings.scope ? [settings.scope] : [])].map(markerLine).join("\n"),
    ),
  };
}

function whatBecameOf(finding: Tracked): string {
  const { id, standing, why = "", evidence } = finding;
  if (standing === "seen") return `\`${id}\` is now fixed in another file.`;
  if (standing !== "resolved") return `\`${id}\` is no longer a finding: ${prose(why)}.`;
  if (!evidence.command) return `\`${id}\` no longer reproduces.`;
  return `\`${id}\` no longer reproduces with:\n\n${codeBlock(evidence.command, "sh")}`;
}

export function staleComment(named: readonly Tracked[]): string {
  return paragraphs(
    listed(named, { rows: 20, characters: 40_000 }, (finding) => `${whatBecameOf(finding)}\n`),
    named.length === 0 && "The audit finds nothing any more.",
    "This pull request is withdrawn. Its branch is kept, so it can be reopened.",
  );
}

export function persistsComment(findings: readonly Tracked[]): string {
  return paragraphs(
    "⚠ This fix was merged, and the audit still finds what it was to fix. Has it been applied?",
    listed(findings, { rows: 50, characters: 10_000 }, ({ id }) => `- \`${id}\``),
  );
}

export const keptComment =
  "A person has committed to this branch, so it is proposed as it stands. Check that it still fixes the findings above.";
