ALTER TABLE passages
    ADD assistant boolean NOT NULL DEFAULT false,
    ADD superseded boolean NOT NULL DEFAULT false,
    ADD section integer NOT NULL DEFAULT 0,
    ADD opening boolean NOT NULL DEFAULT true,
    ADD title text NOT NULL DEFAULT '',
    ADD layer smallint NOT NULL DEFAULT 0,
    ADD told bytea NOT NULL DEFAULT '',
    ADD traits bytea NOT NULL DEFAULT '',
    ADD notability real NOT NULL DEFAULT 0;
-- Version 1's triggers take one turn for a whole workspace.
CREATE FUNCTION turn_of(workspace uuid, subject text) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN workspace;
-- They leave this null, so no process keeps a copy of these tables' rows.
ALTER TABLE sizes ADD fingerprint bigint;
