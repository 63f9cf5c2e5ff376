CREATE OR REPLACE VIEW public.audit_records AS
SELECT time, data ->> 'event_type' AS event_type, split_part(subject, '.', 2) AS service,
       data ->> 'severity' AS severity, actor, on_behalf_of, data ->> 'principal' AS principal,
       data ->> 'tool' AS tool, data ->> 'status' AS status,
       nullif(data ->> 'task_id', '') AS task_id, nullif(data ->> 'session_id', '') AS session_id,
       record, cluster, namespace, workload, outcome, correlation_id, causation_id, id AS event_id,
       sequence, index, data
FROM fleetlog.event_rows
WHERE stream = 'AUDIT' AND type = 'fleetlog.trail.recorded.v1';

COMMENT ON VIEW public.audit_records IS 'Each line of the audit trail: commands, tool calls and chat turns.';
COMMENT ON COLUMN public.audit_records.service IS 'broker, mcp, gateway or minter; agents for what an outside agent says of itself.';
COMMENT ON COLUMN public.audit_records.principal IS 'As standard output has it, where a person is a pseudonym.';
COMMENT ON COLUMN public.audit_records.data IS 'The line itself.';

CREATE OR REPLACE VIEW public.tool_calls AS
SELECT r.time, r.service, r.tool, r.data ->> 'subcommand' AS subcommand, r.status,
       r.data ->> 'rule' AS rule, (r.data ->> 'exit_code')::integer AS exit_code,
       (r.data ->> 'duration_ms')::float8 AS duration_ms, r.actor, r.on_behalf_of, r.principal,
       r.task_id, r.session_id, r.record, r.cluster, r.namespace, r.workload, r.outcome,
       r.correlation_id, r.data ->> 'request_id' AS request_id,
       coalesce(r.data ->> 'args', s.data ->> 'args') AS args, r.data ->> 'result' AS result,
       r.data ->> 'message' AS message, r.event_id
FROM public.audit_records AS r
LEFT JOIN fleetlog.event_rows AS s ON (s.id, s.stream, s.actor) = (r.causation_id, 'AUDIT', r.actor)
WHERE r.event_type IN ('tool_execution_audit', 'tool_call_start', 'tool_call_end')
  AND NOT (r.status = 'started' AND EXISTS (
    SELECT FROM public.audit_records AS e
    WHERE (e.causation_id, e.actor, e.service) = (r.event_id, r.actor, r.service)
      AND e.status <> 'started' AND e.data ->> 'request_id' = r.data ->> 'request_id'));

COMMENT ON VIEW public.tool_calls IS 'Each broker command and tool call once, as it ended, or as started if it has not.';
COMMENT ON COLUMN public.tool_calls.status IS 'started, completed, blocked, rejected, failed, abandoned or busy. A command that ran is completed, whatever its exit code.';
COMMENT ON COLUMN public.tool_calls.args IS 'Redacted and cut. The broker records neither arguments nor output.';
COMMENT ON COLUMN public.tool_calls.correlation_id IS 'The task that it was made for.';
