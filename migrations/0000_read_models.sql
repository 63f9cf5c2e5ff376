CREATE TABLE "checkpoints" (
	"stream" text COLLATE "C" PRIMARY KEY NOT NULL,
	"log_id" text NOT NULL,
	"sequence" bigint NOT NULL,
	"commit_id" text NOT NULL,
	"moved_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "class_rows" (
	"class" text COLLATE "C" PRIMARY KEY NOT NULL,
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE "delivery_rows" (
	"delivery_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"event" text COLLATE "C" NOT NULL,
	"action" text COLLATE "C",
	"repository" text COLLATE "C",
	"sender" text COLLATE "C"
);
--> statement-breakpoint
CREATE TABLE "event_rows" (
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	"time" timestamp with time zone NOT NULL,
	"stream" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"type" text COLLATE "C" NOT NULL,
	"subject" text COLLATE "C" NOT NULL,
	"actor" text COLLATE "C" NOT NULL,
	"on_behalf_of" text COLLATE "C",
	"record" text COLLATE "C",
	"cluster" text COLLATE "C",
	"namespace" text COLLATE "C",
	"workload" text COLLATE "C",
	"outcome" text COLLATE "C",
	"correlation_id" text COLLATE "C",
	"causation_id" text COLLATE "C",
	"traceparent" text,
	"data" jsonb,
	CONSTRAINT "event_rows_sequence_index_stream_pk" PRIMARY KEY("sequence","index","stream")
);
--> statement-breakpoint
CREATE TABLE "field_rows" (
	"record" text COLLATE "C" NOT NULL,
	"field" text COLLATE "C" NOT NULL,
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	CONSTRAINT "field_rows_record_field_pk" PRIMARY KEY("record","field")
);
--> statement-breakpoint
CREATE TABLE "parked_rows" (
	"stream" text COLLATE "C" NOT NULL,
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	"subject" text NOT NULL,
	"id" text,
	"type" text,
	"reason" text NOT NULL,
	CONSTRAINT "parked_rows_stream_sequence_index_pk" PRIMARY KEY("stream","sequence","index")
);
--> statement-breakpoint
CREATE TABLE "record_rows" (
	"record" text COLLATE "C" PRIMARY KEY NOT NULL,
	"class" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C",
	"created_at" timestamp with time zone,
	"archived_at" timestamp with time zone
);
--> statement-breakpoint
CREATE TABLE "triage_rows" (
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	"input_id" text COLLATE "C" NOT NULL,
	"decision" text COLLATE "C" NOT NULL,
	"gate" text COLLATE "C",
	CONSTRAINT "triage_rows_input_id_sequence_index_pk" PRIMARY KEY("input_id","sequence","index")
);
--> statement-breakpoint
CREATE INDEX "delivery_rows_event_action_index" ON "delivery_rows" USING btree ("event","action");--> statement-breakpoint
CREATE INDEX "delivery_rows_repository_index" ON "delivery_rows" USING btree ("repository");--> statement-breakpoint
CREATE UNIQUE INDEX "event_rows_id_stream_index" ON "event_rows" USING btree ("id","stream");--> statement-breakpoint
CREATE INDEX "event_rows_time_index" ON "event_rows" USING btree ("time");--> statement-breakpoint
CREATE INDEX "event_rows_reason_index" ON "event_rows" USING btree ((data ->> 'reason')) WHERE type = 'fleetlog.cluster.event.v1';--> statement-breakpoint
CREATE INDEX "event_rows_record_index" ON "event_rows" USING btree ("record");--> statement-breakpoint
CREATE INDEX "event_rows_actor_time_index" ON "event_rows" USING btree ("actor","time");--> statement-breakpoint
CREATE INDEX "event_rows_outcome_time_index" ON "event_rows" USING btree ("outcome","time") WHERE outcome <> 'accepted';--> statement-breakpoint
CREATE INDEX "event_rows_correlation_id_index" ON "event_rows" USING btree ("correlation_id") WHERE correlation_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_causation_id_index" ON "event_rows" USING btree ("causation_id") WHERE causation_id IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_workload_index" ON "event_rows" USING btree ("workload") WHERE workload IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_cluster_namespace_time_index" ON "event_rows" USING btree ("cluster","namespace","time") WHERE cluster IS NOT NULL;--> statement-breakpoint
CREATE INDEX "record_rows_class_status_index" ON "record_rows" USING btree ("class","status");--> statement-breakpoint
CREATE INDEX "triage_rows_sequence_index_index" ON "triage_rows" USING btree ("sequence","index");