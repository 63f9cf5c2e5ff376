CREATE TABLE "task_rows" (
	"task" text COLLATE "C" PRIMARY KEY NOT NULL,
	"state" text COLLATE "C",
	"source" text COLLATE "C",
	"platform" text COLLATE "C",
	"requester" text COLLATE "C",
	"record" text COLLATE "C",
	"created_at" timestamp with time zone,
	"started_at" timestamp with time zone,
	"ended_at" timestamp with time zone,
	"submitted_id" text COLLATE "C",
	"ended_id" text COLLATE "C"
);
--> statement-breakpoint
CREATE INDEX "task_rows_created_at_index" ON "task_rows" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "task_rows_state_index" ON "task_rows" USING btree ("state");--> statement-breakpoint
CREATE INDEX "task_rows_requester_index" ON "task_rows" USING btree ("requester");--> statement-breakpoint
CREATE INDEX "task_rows_record_index" ON "task_rows" USING btree ("record") WHERE record IS NOT NULL;--> statement-breakpoint
CREATE INDEX "event_rows_chat_index" ON "event_rows" USING btree ("type","time") WHERE type IN ('fleetlog.chat.message.v1', 'fleetlog.chat.reply.v1');