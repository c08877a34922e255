-- While a long source is learned from in steps: at which seq, and up to which statement or message it is done.
ALTER TABLE streams ADD learning_seq bigint, ADD learning_place integer;
DROP INDEX links_source;
CREATE INDEX links_source ON links (workspace, source, part);
