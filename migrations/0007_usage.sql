CREATE TABLE "usage_rows" (
	"figure" text COLLATE "C" NOT NULL,
	"sequence" bigint NOT NULL,
	"index" integer NOT NULL,
	CONSTRAINT "usage_rows_figure_sequence_index_pk" PRIMARY KEY("figure","sequence","index")
);
