-- Every write replaces a row here. With room on its page, that leaves the index untouched.
ALTER TABLE "field_rows" SET (fillfactor = 60);
