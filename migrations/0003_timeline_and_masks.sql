CREATE TABLE "mask_rows" (
	"sequence" bigint PRIMARY KEY NOT NULL
);
--> statement-breakpoint
DROP INDEX "event_rows_workload_index";--> statement-breakpoint
CREATE INDEX "event_rows_workload_time_index" ON "event_rows" USING btree ("workload","time") WHERE workload IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_merge_index" ON "event_rows" USING btree ("time") WHERE type LIKE '%.merged.v1' OR subject LIKE 'github.%.push';