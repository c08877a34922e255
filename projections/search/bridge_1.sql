ALTER TABLE passages
    ADD assistant boolean NOT NULL DEFAULT false,
    ADD superseded boolean NOT NULL DEFAULT false,
    ADD told bytea NOT NULL DEFAULT '',
    ADD traits bytea NOT NULL DEFAULT '',
    ADD notability real NOT NULL DEFAULT 0;
