CREATE TABLE "mask_rows" (
	"sequence" bigint PRIMARY KEY NOT NULL
);
--> statement-breakpoint
DROP INDEX "event_rows_workload_index";--> statement-breakpoint
CREATE INDEX "event_rows_workload_time_index" ON "event_rows" USING btree ("workload","time") WHERE workload IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_merge_index" ON "event_rows" USING btree ("time") WHERE stream = 'GITHUB' AND (subject LIKE '%.push' OR data ->> 'kind' = 'merge');--> statement-breakpoint
CREATE INDEX "event_rows_thread_index" ON "event_rows" USING btree (lower(left(coalesce(data ->> 'repository', data #>> '{payload,repository,full_name}') || '#' || coalesce(data ->> 'number', data #>> '{payload,pull_request,number}', data #>> '{payload,issue,number}'), 300))) WHERE stream = 'GITHUB';