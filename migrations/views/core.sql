-- The SQL interface. The files of this folder are applied in the order of their names whenever one
-- changes, and at the end of every rebuild.
-- The views are replaced and never dropped, so that what users have built on them stays: a new
-- column goes last.

CREATE OR REPLACE VIEW public.events AS
SELECT time, stream, sequence, index, subject, id, type, actor, on_behalf_of, record, cluster,
       namespace, workload, outcome, correlation_id, causation_id, traceparent, data
FROM fleetlog.event_rows;

COMMENT ON VIEW public.events IS 'Every event in the log, once. Within a stream, order by sequence, index.';
COMMENT ON COLUMN public.events.time IS 'When it was committed.';
COMMENT ON COLUMN public.events.sequence IS 'The sequence of its commit in the stream.';
COMMENT ON COLUMN public.events.index IS 'Its place in that commit, from 0.';
COMMENT ON COLUMN public.events.actor IS 'Who did it: an identity such as apikey:detector.';
COMMENT ON COLUMN public.events.record IS 'CLASS/ID of the record that it concerns.';
COMMENT ON COLUMN public.events.outcome IS 'For an attempt: accepted, or the error code.';
COMMENT ON COLUMN public.events.causation_id IS 'The id of the event that led to it.';

CREATE OR REPLACE VIEW public.record_history AS
SELECT time, record, data ->> 'field' AS field, coalesce(data ->> 'op', 'archive') AS op,
       (data ->> 'version')::bigint AS version, actor AS author, data -> 'value' AS value,
       ARRAY(SELECT jsonb_array_elements_text(data -> 'based_on')) AS based_on,
       data ->> 'evidence' AS evidence, outcome, data #> '{refusal,moved}' AS moved,
       (data ->> 'expected_version')::bigint AS expected_version,
       data #>> '{refusal,message}' AS message, sequence, index, id AS event_id, correlation_id
FROM fleetlog.event_rows
WHERE stream = 'RECORDS' AND record IS NOT NULL;

COMMENT ON VIEW public.record_history IS 'Every write to a record, accepted or refused. Order by sequence, index.';
COMMENT ON COLUMN public.record_history.op IS 'set, append, claim, renew, release, checkpoint or ack; lapse and archive are made by time.';
COMMENT ON COLUMN public.record_history.version IS 'The version that it gave the field. Null if refused.';
COMMENT ON COLUMN public.record_history.value IS 'The value, entry or sections. A refused write keeps its own.';
COMMENT ON COLUMN public.record_history.based_on IS 'The premises that it cited, as FIELD@VERSION.';
COMMENT ON COLUMN public.record_history.outcome IS 'accepted, or the error code.';
COMMENT ON COLUMN public.record_history.moved IS 'For STALE_PREMISE: each premise that no longer held.';

CREATE OR REPLACE VIEW public.record_fields AS
SELECT f.record, f.field, (e.data ->> 'version')::bigint AS version, e.actor AS author,
       e.data -> 'value' AS value, e.data ->> 'evidence' AS evidence, e.data ->> 'op' AS op,
       e.time AS updated_at, (e.data ->> 'expires_at')::timestamptz AS lease_expires_at
FROM fleetlog.field_rows AS f
JOIN fleetlog.event_rows AS e ON (e.stream, e.sequence, e.index) = ('RECORDS', f.sequence, f.index);

COMMENT ON VIEW public.record_fields IS 'The last accepted write to each field, and the last checkpoint, of each record.';
COMMENT ON COLUMN public.record_fields.value IS 'Of an append field, the last entry; record_history has them all.';
COMMENT ON COLUMN public.record_fields.lease_expires_at IS 'Set while a task is claimed. The author holds it.';

CREATE OR REPLACE VIEW public.records AS
SELECT record, class, substr(record, length(class) + 2) AS id, status, created_at,
       (SELECT max(f.updated_at) FROM public.record_fields AS f WHERE f.record = r.record) AS updated_at,
       archived_at, archived_at IS NOT NULL AS archived
FROM fleetlog.record_rows AS r;

COMMENT ON VIEW public.records IS 'Every record, live or archived.';
COMMENT ON COLUMN public.records.status IS 'The value of its field named status, as text.';
COMMENT ON COLUMN public.records.created_at IS 'The time of its first accepted write.';

CREATE OR REPLACE VIEW public.record_classes AS
SELECT c.class, e.data ->> 'namespace' AS namespace, (e.data ->> 'revision')::bigint AS revision,
       e.data -> 'spec' AS spec, e.actor AS author, e.time AS updated_at
FROM fleetlog.class_rows AS c
JOIN fleetlog.event_rows AS e ON (e.stream, e.sequence, e.index) = ('RECORDS', c.sequence, c.index);

COMMENT ON VIEW public.record_classes IS 'Each class as it is now.';

CREATE OR REPLACE VIEW public.github_deliveries AS
SELECT d.delivery_id, d.event, e.data -> 'payload' AS payload, e.time, d.action, d.repository,
       d.sender, e.sequence, e.index, e.correlation_id
FROM fleetlog.delivery_rows AS d
JOIN fleetlog.event_rows AS e ON (e.id, e.stream) = (d.delivery_id, 'GITHUB');

COMMENT ON VIEW public.github_deliveries IS 'Each GitHub webhook once, however often it was delivered.';
COMMENT ON COLUMN public.github_deliveries.payload IS 'As GitHub sent it, but for redacted credentials.';
COMMENT ON COLUMN public.github_deliveries.time IS 'When it first arrived.';
COMMENT ON COLUMN public.github_deliveries.repository IS 'OWNER/NAME.';

CREATE OR REPLACE VIEW public.parked_events AS
SELECT stream, sequence, index, subject, id, type, reason,
       EXISTS (SELECT FROM fleetlog.event_rows AS e
               WHERE (e.id, e.stream) = (format('parked/%s/%s.%s', p.stream, p.sequence, p.index), 'AUDIT')) AS skipped
FROM fleetlog.parked_rows AS p;

COMMENT ON VIEW public.parked_events IS 'What is in the log but could not be projected. A rebuild tries each again.';
COMMENT ON COLUMN public.parked_events.skipped IS 'Someone has accepted that it stays out of SQL.';

CREATE OR REPLACE VIEW public.masks AS
SELECT e.time, e.actor AS author, e.data ->> 'why' AS why,
       (SELECT sum(jsonb_array_length(spot -> 'ranges')) FROM jsonb_array_elements(e.data -> 'spots') AS spot) AS occurrences,
       ARRAY(SELECT DISTINCT spot ->> 'subject' FROM jsonb_array_elements(e.data -> 'spots') AS spot ORDER BY 1) AS subjects,
       e.id AS event_id
FROM fleetlog.mask_rows AS m
JOIN fleetlog.event_rows AS e ON (e.stream, e.sequence, e.index) = ('DECISIONS', m.sequence, 0);

COMMENT ON VIEW public.masks IS 'Each time that a secret was masked: who did it, why, and where it was.';

CREATE OR REPLACE VIEW public.projection_status AS
SELECT stream, sequence, moved_at FROM fleetlog.checkpoints;

COMMENT ON VIEW public.projection_status IS 'How far into each stream the other views reach.';

CREATE OR REPLACE VIEW public.triage_decisions AS
SELECT d.time, coalesce(d.cluster, i.cluster) AS cluster, coalesce(d.namespace, i.namespace) AS namespace,
       coalesce(d.workload, i.workload) AS workload,
       coalesce(d.data ->> 'reason', i.data ->> 'reason') AS reason, t.decision, t.gate,
       CASE t.gate WHEN 'reason' THEN 'triage does not look at this reason' ELSE d.data ->> 'why' END AS why,
       d.record, t.input_id, t.sequence, t.index
FROM fleetlog.triage_rows AS t
JOIN fleetlog.event_rows AS d ON (d.stream, d.sequence, d.index) = ('DECISIONS', t.sequence, t.index)
LEFT JOIN fleetlog.event_rows AS i ON (i.id, i.stream) = (t.input_id, 'CLUSTER')
-- Triage does not remember what it ignores, so a relist has it ignore an event again.
WHERE t.gate IS DISTINCT FROM 'reason' OR NOT EXISTS (
  SELECT FROM fleetlog.triage_rows AS earlier
  WHERE earlier.input_id = t.input_id AND (earlier.sequence, earlier.index) < (t.sequence, t.index));

COMMENT ON VIEW public.triage_decisions IS 'What triage made of each event, alert and observation, and why.';
COMMENT ON COLUMN public.triage_decisions.decision IS 'opened, folded, deduped, filtered, muted, digested or recovered.';
COMMENT ON COLUMN public.triage_decisions.gate IS 'What held it back.';
COMMENT ON COLUMN public.triage_decisions.input_id IS 'The event_id in k8s_events or alerts.';

CREATE OR REPLACE VIEW public.k8s_events AS
SELECT e.time, e.cluster, e.namespace, e.workload, e.data #>> '{object,kind}' AS kind,
       e.data #>> '{object,name}' AS name, e.data ->> 'reason' AS reason, e.data ->> 'type' AS type,
       e.data ->> 'message' AS message, (e.data ->> 'count')::bigint AS count,
       (e.data ->> 'first_seen')::timestamptz AS first_seen, (e.data ->> 'last_seen')::timestamptz AS last_seen,
       e.data ->> 'node' AS node, e.data ->> 'component' AS component, e.data ->> 'uid' AS uid,
       t.decision, t.gate, d.record, e.id AS event_id, e.correlation_id
FROM fleetlog.event_rows AS e
LEFT JOIN LATERAL (SELECT * FROM fleetlog.triage_rows WHERE input_id = e.id ORDER BY sequence, index LIMIT 1) AS t ON true
LEFT JOIN fleetlog.event_rows AS d ON (d.stream, d.sequence, d.index) = ('DECISIONS', t.sequence, t.index)
WHERE e.stream = 'CLUSTER' AND e.type = 'fleetlog.cluster.event.v1';

COMMENT ON VIEW public.k8s_events IS 'Every Kubernetes event, before any filter. A repeat is a new row with the same uid.';
COMMENT ON COLUMN public.k8s_events.time IS 'When it reached the log; last_seen is by the cluster.';
COMMENT ON COLUMN public.k8s_events.workload IS 'Worked out from the name of the object.';
COMMENT ON COLUMN public.k8s_events.decision IS 'Null until it is triaged, and for a change that is not a new occurrence.';
COMMENT ON COLUMN public.k8s_events.record IS 'The incident that it opened or joined.';

CREATE OR REPLACE VIEW public.alerts AS
SELECT e.time, e.cluster, e.namespace, e.workload, e.data ->> 'name' AS name, e.data ->> 'status' AS status,
       e.data #>> '{labels,severity}' AS severity, (e.data ->> 'starts_at')::timestamptz AS starts_at,
       (e.data ->> 'ends_at')::timestamptz AS ends_at, e.data -> 'labels' AS labels,
       e.data -> 'annotations' AS annotations, e.data ->> 'fingerprint' AS fingerprint,
       t.decision, t.gate, d.record, e.id AS event_id, e.correlation_id
FROM fleetlog.event_rows AS e
LEFT JOIN LATERAL (SELECT * FROM fleetlog.triage_rows WHERE input_id = e.id ORDER BY sequence, index LIMIT 1) AS t ON true
LEFT JOIN fleetlog.event_rows AS d ON (d.stream, d.sequence, d.index) = ('DECISIONS', t.sequence, t.index)
WHERE e.stream = 'CLUSTER' AND e.type = 'fleetlog.cluster.alert.v1';

COMMENT ON VIEW public.alerts IS 'Each alert once as it fires and once as it resolves.';

CREATE OR REPLACE VIEW public.tasks AS
SELECT t.task, t.state, t.source, t.platform, t.requester, t.record, t.created_at, t.started_at, t.ended_at,
       s.data ->> 'conversation' AS conversation, s.data ->> 'executor' AS executor,
       s.data #>> '{message,text}' AS request, e.data ->> 'text' AS result, t.task AS correlation_id
FROM fleetlog.task_rows AS t
LEFT JOIN fleetlog.event_rows AS s ON (s.id, s.stream) = (t.submitted_id, 'DECISIONS')
LEFT JOIN fleetlog.event_rows AS e ON (e.id, e.stream) = (t.ended_id, 'DECISIONS');

COMMENT ON VIEW public.tasks IS 'Each thing that was asked of the agent, in chat or over A2A.';
COMMENT ON COLUMN public.tasks.source IS 'Who ended it: executor, supervisor or gateway-never-started.';
COMMENT ON COLUMN public.tasks.record IS 'The incident in whose thread it was asked.';

CREATE OR REPLACE VIEW public.chat_messages AS
SELECT time, 'in' AS direction, data #>> '{address,platform}' AS platform,
       data ->> 'conversation' AS conversation, actor AS author, 'message' AS kind, data ->> 'text' AS text,
       -- Without FILTER, a Postgres that has no statistics yet walks a whole index for each maximum.
       (SELECT max(h.correlation_id) FILTER (WHERE h.type = 'fleetlog.chat.handled.v1')
        FROM fleetlog.event_rows AS h WHERE h.causation_id = m.id) AS correlation_id,
       (SELECT max(h.record) FILTER (WHERE h.record IS NOT NULL)
        FROM fleetlog.event_rows AS h WHERE h.causation_id = m.id) AS record, id AS event_id
FROM fleetlog.event_rows AS m
WHERE type = 'fleetlog.chat.message.v1' AND subject NOT LIKE 'chat.executor.%'
UNION ALL
SELECT time, 'out', data ->> 'platform', data ->> 'conversation', actor, data ->> 'kind', data ->> 'text',
       correlation_id, record, id
FROM fleetlog.event_rows
WHERE type = 'fleetlog.chat.reply.v1' AND stream = 'DECISIONS';

COMMENT ON VIEW public.chat_messages IS 'What people said, and what the gateway decided to reply.';
COMMENT ON COLUMN public.chat_messages.author IS 'A sender who is not on the list is a pseudonym, and has no text.';
COMMENT ON COLUMN public.chat_messages.correlation_id IS 'The task that it belongs to.';
