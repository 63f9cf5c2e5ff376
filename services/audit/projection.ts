import {
  type AuditFact,
  findingChanged,
  ledgerOpened,
  ledgerPublished,
  runFinished,
} from "../../schemas/audits.ts";
import type { Stored } from "../../schemas/envelope.ts";
import { auditRunRows, findingRows, ledgerRows } from "../../schemas/tables/audits.ts";
import { insert, merge, type Projector } from "../../streams/index.ts";

export const projectFindings: Projector = (envelope, { stream, sequence, index }) => {
  const event = envelope as Stored<AuditFact>;
  if (stream !== "DECISIONS") return [];
  if (event.type === runFinished) {
    const { audit, report } = event.data;
    return [insert(auditRunRows, { audit, reported_at: report.at, sequence, index })];
  }
  if (event.type === ledgerOpened || event.type === ledgerPublished)
    return [merge(ledgerRows, { audit: event.data.audit, url: event.data.memory.url })];
  if (event.type !== findingChanged) return [];
  const { cluster, namespace, workload } = event;
  const { audit, at, finding } = event.data;
  const { id, standing, severity, check, first_seen, last_seen } = finding;
  return [
    insert(findingRows, {
      ...{
        audit,
        finding: id,
        reported_at: at,
        first_seen,
        last_seen,
        severity,
        check_name: check,
      },
      ...{ status: standing === "seen" ? "open" : standing, cluster, namespace, workload },
      ...{ sequence, index },
    }),
  ];
};
