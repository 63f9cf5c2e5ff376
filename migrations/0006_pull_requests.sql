CREATE TABLE "pull_rows" (
	"pull" text COLLATE "C" NOT NULL,
	"rank" text COLLATE "C" NOT NULL,
	"stream" text COLLATE "C" NOT NULL,
	"event_id" text COLLATE "C" NOT NULL,
	"repository" text COLLATE "C" NOT NULL,
	"number" integer NOT NULL,
	"state" text COLLATE "C" NOT NULL,
	"url" text NOT NULL,
	"author" text COLLATE "C" NOT NULL,
	"branch" text COLLATE "C" NOT NULL,
	"base" text COLLATE "C" NOT NULL,
	"revision" text COLLATE "C" NOT NULL,
	"merge_revision" text COLLATE "C",
	"created_at" timestamp with time zone NOT NULL,
	"updated_at" timestamp with time zone NOT NULL,
	"closed_at" timestamp with time zone,
	"merged_at" timestamp with time zone,
	CONSTRAINT "pull_rows_pull_rank_pk" PRIMARY KEY("pull","rank")
);
--> statement-breakpoint
CREATE INDEX "pull_rows_repository_number_index" ON "pull_rows" USING btree ("repository","number");--> statement-breakpoint
CREATE INDEX "pull_rows_state_updated_at_index" ON "pull_rows" USING btree ("state","updated_at");--> statement-breakpoint
CREATE INDEX "pull_rows_merged_at_index" ON "pull_rows" USING btree ("merged_at");