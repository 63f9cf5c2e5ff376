CREATE TABLE "audit_run_rows" (
	"audit" text COLLATE "C" NOT NULL,
	"reported_at" timestamp with time zone NOT NULL,
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	CONSTRAINT "audit_run_rows_audit_reported_at_pk" PRIMARY KEY("audit","reported_at")
);
--> statement-breakpoint
CREATE TABLE "finding_rows" (
	"audit" text COLLATE "C" NOT NULL,
	"finding" text COLLATE "C" NOT NULL,
	"reported_at" timestamp with time zone NOT NULL,
	"first_seen" timestamp with time zone NOT NULL,
	"last_seen" timestamp with time zone,
	"status" text COLLATE "C" NOT NULL,
	"severity" text COLLATE "C" NOT NULL,
	"check_name" text COLLATE "C" NOT NULL,
	"cluster" text COLLATE "C",
	"namespace" text COLLATE "C",
	"workload" text COLLATE "C",
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	CONSTRAINT "finding_rows_finding_audit_reported_at_pk" PRIMARY KEY("finding","audit","reported_at")
);
--> statement-breakpoint
CREATE TABLE "ledger_rows" (
	"audit" text COLLATE "C" PRIMARY KEY NOT NULL,
	"url" text
);
--> statement-breakpoint
CREATE INDEX "finding_rows_cluster_namespace_index" ON "finding_rows" USING btree ("cluster","namespace");--> statement-breakpoint
CREATE INDEX "finding_rows_workload_index" ON "finding_rows" USING btree ("workload") WHERE workload IS NOT NULL;--> statement-breakpoint
CREATE INDEX "finding_rows_audit_status_severity_index" ON "finding_rows" USING btree ("audit","status","severity");