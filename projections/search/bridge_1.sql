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
