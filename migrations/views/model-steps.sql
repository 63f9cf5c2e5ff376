CREATE OR REPLACE VIEW public.model_steps AS
SELECT time, correlation_id, record, on_behalf_of, data ->> 'model' AS model,
       (data ->> 'input_tokens')::bigint AS input_tokens, (data ->> 'output_tokens')::bigint AS output_tokens,
       data ? 'estimated' AS estimated, (data ->> 'duration_ms')::bigint AS duration_ms,
       data ->> 'text' AS text, data -> 'calls' AS calls, id AS event_id
FROM fleetlog.event_rows
WHERE actor = 'fleetlog:agent' AND stream = 'DECISIONS' AND type = 'fleetlog.agent.step.v1';

COMMENT ON VIEW public.model_steps IS 'Each answer of the model to the built-in agent, with the tokens that it used.';
COMMENT ON COLUMN public.model_steps.correlation_id IS 'The task.';
COMMENT ON COLUMN public.model_steps.estimated IS 'The endpoint reported no usage, so the tokens are a quarter of the characters.';
