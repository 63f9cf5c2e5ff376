CREATE OR REPLACE VIEW public.pull_requests AS
SELECT p.repository, p.number,
       coalesce(shown.data #>> '{proposal,title}', shown.data #>> '{payload,pull_request,title}') AS title,
       p.url, p.state, p.author, asked.id IS NOT NULL AS proposed,
       coalesce(asked.on_behalf_of, asked.actor) AS asked_by, asked.record, asked.correlation_id,
       p.branch, p.base, p.revision, p.created_at, p.updated_at, p.closed_at, p.merged_at,
       merged.data #>> '{merged_by,login}' AS merged_by, p.merge_revision,
       (SELECT array_agg(DISTINCT path ORDER BY path)
        FROM jsonb_array_elements(merged.data -> 'files') AS file,
             unnest(ARRAY[file ->> 'path', file ->> 'previous_path']) AS path
        WHERE path IS NOT NULL) AS files
FROM fleetlog.pull_rows AS p
LEFT JOIN fleetlog.event_rows AS shown ON (shown.id, shown.stream) = (p.event_id, p.stream)
LEFT JOIN fleetlog.event_rows AS asked ON (asked.id, asked.stream) = ('proposed:' || p.pull, 'AUDIT')
LEFT JOIN fleetlog.event_rows AS merged ON (merged.id, merged.stream) = ('merge:' || p.pull, 'GITHUB')
WHERE NOT EXISTS (
  SELECT FROM fleetlog.pull_rows AS newer WHERE newer.pull = p.pull AND newer.rank > p.rank);

COMMENT ON VIEW public.pull_requests IS 'Each pull request that a webhook, a poll or the broker has shown, as it is now.';
COMMENT ON COLUMN public.pull_requests.repository IS 'OWNER/NAME.';
COMMENT ON COLUMN public.pull_requests.state IS 'open, closed or merged.';
COMMENT ON COLUMN public.pull_requests.author IS 'The GitHub login that opened it.';
COMMENT ON COLUMN public.pull_requests.proposed IS 'Whether it was opened through the broker.';
COMMENT ON COLUMN public.pull_requests.asked_by IS 'For whom the broker opened it.';
COMMENT ON COLUMN public.pull_requests.record IS 'CLASS/ID of the record that it answers.';
COMMENT ON COLUMN public.pull_requests.revision IS 'The tip of its branch.';
COMMENT ON COLUMN public.pull_requests.files IS 'The paths that its merge touched. Only for managed repositories.';
