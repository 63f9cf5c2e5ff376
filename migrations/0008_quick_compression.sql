-- The default, pglz, takes a third of Postgres's time for a webhook.
DO $$ BEGIN
  ALTER TABLE event_rows ALTER COLUMN data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
