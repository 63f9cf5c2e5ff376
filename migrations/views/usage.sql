CREATE OR REPLACE VIEW public.usage AS
WITH reports AS (
  SELECT DISTINCT ON (data ->> 'replica') data -> 'clusters' AS clusters
  FROM fleetlog.event_rows
  WHERE actor = 'fleetlog:watcher' AND time > now() - interval '10 minutes'
    AND stream = 'AUDIT' AND type = 'fleetlog.watcher.reported.v1'
  ORDER BY data ->> 'replica', sequence DESC, index DESC
), watches AS (
  SELECT key AS cluster, value::boolean AS up FROM reports, jsonb_each(clusters)
)
SELECT (SELECT count(*) FROM fleetlog.usage_rows WHERE figure = 'command') AS tool_executions_total,
       (SELECT count(*) FROM fleetlog.usage_rows WHERE figure = 'event') AS events_ingested_total,
       (SELECT count(*) FROM public.pull_requests WHERE proposed) AS remediations_proposed_total,
       (SELECT count(*) FROM public.pull_requests WHERE proposed AND state = 'merged') AS remediations_merged_total,
       (SELECT count(*) FROM fleetlog.usage_rows WHERE figure = 'message') AS chat_messages_inbound_total,
       (SELECT count(*) FROM fleetlog.usage_rows WHERE figure = 'session') AS sessions_total,
       (SELECT count(DISTINCT cluster) FROM watches) AS clusters_registered,
       (SELECT count(DISTINCT cluster) FROM watches WHERE up) AS clusters_monitored;

COMMENT ON VIEW public.usage IS 'One row: what fleetlog usage shows, counted from the log.';
