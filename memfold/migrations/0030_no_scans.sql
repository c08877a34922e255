-- Housekeeping finds its work in indexes. None of them names a column that an ordinary append changes, as Postgres
-- could then not update the row in place. The generated columns stand in for those.
ALTER TABLE streams
    ADD prune_from bigint NOT NULL DEFAULT 2, -- below this version it has nothing to prune
    ADD may_prune boolean GENERATED ALWAYS AS (version >= prune_from) STORED,
    ADD unserved_at timestamptz GENERATED ALWAYS AS (CASE WHEN withheld OR NOT live THEN at END) STORED;
ALTER TABLE installation ADD retained_versions bigint; -- the most that any `prune_from` was worked out for

DROP INDEX streams_withheld;
CREATE INDEX streams_withheld ON streams (workspace, subject, unserved_at) WHERE withheld;
CREATE INDEX streams_ended ON streams (kind, unserved_at) WHERE NOT live;
CREATE INDEX streams_prunable ON streams (kind) WHERE may_prune;
CREATE INDEX tasks_age ON tasks (finished_at) WHERE finished_at IS NOT NULL;
ANALYZE streams;
