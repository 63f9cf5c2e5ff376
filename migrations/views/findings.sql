CREATE OR REPLACE VIEW public.audit_runs AS
SELECT r.audit, e.data #>> '{report,run}' AS run,
       (e.data #>> '{report,started_at}')::timestamptz AS started_at, r.reported_at AS finished_at,
       e.data #>> '{report,status}' AS status, (e.data #>> '{report,counts,critical}')::int AS critical,
       (e.data #>> '{report,counts,major}')::int AS major, (e.data #>> '{report,counts,minor}')::int AS minor,
       (e.data #>> '{report,gaps,total}')::int AS gaps, e.data #>> '{report,repository}' AS repository,
       e.data #>> '{report,commit}' AS commit, e.actor, e.id AS event_id, e.correlation_id
FROM fleetlog.audit_run_rows AS r
JOIN fleetlog.event_rows AS e ON (e.stream, e.sequence, e.index) = ('DECISIONS', r.sequence, r.index);

COMMENT ON VIEW public.audit_runs IS 'Each finished run of a fleet audit, with the findings that were open after it.';
COMMENT ON COLUMN public.audit_runs.status IS 'OPEN, CLEAN, HELD or PARTIAL.';

CREATE OR REPLACE VIEW public.findings AS
SELECT f.audit, f.finding AS finding_id, f.status, f.severity, f.check_name, f.cluster, f.namespace, f.workload,
       e.data #>> '{finding,object}' AS object, e.data #>> '{finding,title}' AS title, f.first_seen,
       coalesce(f.last_seen, (SELECT max(reported_at) FROM fleetlog.audit_run_rows WHERE audit = f.audit)) AS last_seen,
       CASE WHEN f.status IN ('resolved', 'declared', 'retired') THEN f.reported_at END AS ended_at,
       CASE WHEN f.status = 'resolved' THEN f.reported_at - f.first_seen END AS time_to_fix,
       e.data #>> '{finding,why}' AS why, e.data #>> '{finding,verdict}' AS verdict,
       e.data #>> '{finding,impact}' AS impact, e.data #>> '{finding,evidence,command}' AS command,
       e.data #>> '{finding,evidence,excerpt}' AS excerpt,
       e.data #>> '{finding,recommendation,action}' AS recommendation,
       e.data #>> '{finding,remediation,kind}' AS remediation, e.data #>> '{finding,remediation,path}' AS path,
       l.url AS ledger_url, e.id AS event_id, e.correlation_id, e.data #>> '{finding,remediation,note}' AS note
FROM fleetlog.finding_rows AS f
JOIN fleetlog.audit_run_rows AS r USING (audit, reported_at)
LEFT JOIN fleetlog.event_rows AS e ON (e.stream, e.sequence, e.index) = ('DECISIONS', f.sequence, f.index)
LEFT JOIN fleetlog.ledger_rows AS l ON l.audit = f.audit
WHERE NOT EXISTS (
  SELECT FROM fleetlog.finding_rows AS newer
  JOIN fleetlog.audit_run_rows USING (audit, reported_at)
  WHERE (newer.finding, newer.audit, newer.first_seen) = (f.finding, f.audit, f.first_seen)
    AND newer.reported_at > f.reported_at);

COMMENT ON VIEW public.findings IS 'Each finding of the fleet audits, open or ended. One that comes back has another row.';
COMMENT ON COLUMN public.findings.status IS 'open, held or unchecked; or, once it has ended, resolved, declared or retired.';
COMMENT ON COLUMN public.findings.time_to_fix IS 'From the run that first saw it to the run that resolved it.';
COMMENT ON COLUMN public.findings.verdict IS 'The collector''s: confirmed, needs-triage, unconfirmed or contradicted.';
COMMENT ON COLUMN public.findings.ledger_url IS 'The latest ledger of its audit.';
