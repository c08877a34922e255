CREATE EXTENSION IF NOT EXISTS vector;

-- One row. The id keeps apart the queues of installations that share a Redis.
CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    master_key text -- the name of the key that wraps the stream keys, never the key
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE accounts (
    id uuid PRIMARY KEY,
    is_default boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX one_default_account ON accounts (is_default) WHERE is_default;

CREATE TABLE workspaces (
    id uuid PRIMARY KEY,
    account uuid NOT NULL REFERENCES accounts,
    name text NOT NULL,
    policy jsonb NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (account, name)
);

CREATE TABLE api_keys (
    id text PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    account uuid NOT NULL REFERENCES accounts,
    workspace uuid REFERENCES workspaces, -- null for a master key
    name text NOT NULL,
    verbs text[] NOT NULL,
    subject text,
    reads_workspace boolean NOT NULL,
    partition text,
    multi_tenant boolean NOT NULL,
    expires_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- Each stream's address, head and liveness. No index covers a column that an append changes,
-- so appends update the row in place.
CREATE TABLE streams (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    kind text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    holds_name boolean NOT NULL,
    number bigint, -- a public integer id, for the API that wants one
    live boolean NOT NULL,
    withheld boolean NOT NULL,
    seq bigint NOT NULL,
    version bigint NOT NULL,
    hash bytea NOT NULL,
    at timestamptz NOT NULL,
    base_seq bigint NOT NULL DEFAULT 0,
    base_version bigint NOT NULL DEFAULT 0,
    learned_seq bigint NOT NULL DEFAULT 0, -- how far memories have been extracted from it
    PRIMARY KEY (workspace, stream)
) WITH (fillfactor = 80);
-- A digest stands in for the partition: with both spelt out, the longest address would not fit a B-tree entry.
CREATE UNIQUE INDEX streams_name ON streams (workspace, subject, kind, name, md5(partition)) WHERE holds_name;
CREATE INDEX streams_unnamed ON streams (workspace, subject, kind, name, stream) WHERE NOT holds_name;
CREATE UNIQUE INDEX streams_number ON streams (workspace, number) WHERE number IS NOT NULL;

-- Every read model's rows hang on this table, so deleting a key erases them in the same statement.
CREATE TABLE stream_keys (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    master_key text NOT NULL,
    wrapped bytea NOT NULL,
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);

CREATE TABLE events (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    seq bigint NOT NULL,
    version bigint NOT NULL,
    at timestamptz NOT NULL,
    task uuid NOT NULL,
    schema smallint NOT NULL,
    type text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    key_id text NOT NULL,
    principal text NOT NULL,
    digest bytea NOT NULL, -- of the payload, which it outlives
    hash bytea NOT NULL,
    idempotency_key bytea,
    request bytea,
    payload bytea, -- encrypted; null at and before the stream's base
    PRIMARY KEY (workspace, stream, seq),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
ALTER TABLE events ALTER payload SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX events_idempotency ON events (workspace, idempotency_key) WHERE idempotency_key IS NOT NULL;

-- A stream's whole state at a seq. The row at streams.base_seq is the base, and is part of the log;
-- the others only shorten folds.
CREATE TABLE snapshots (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    seq bigint NOT NULL,
    payload bytea NOT NULL,
    PRIMARY KEY (workspace, stream, seq),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
ALTER TABLE snapshots ALTER payload SET STORAGE EXTERNAL;

-- Which part of which source a memory rests on, or once did.
CREATE TABLE links (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    source uuid NOT NULL,
    part text NOT NULL,
    active boolean NOT NULL,
    PRIMARY KEY (workspace, stream, source, part),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
CREATE INDEX links_source ON links (workspace, source);

-- Digests of the texts that a person has rejected.
CREATE TABLE rejections (
    workspace uuid NOT NULL,
    digest bytea NOT NULL,
    stream uuid NOT NULL,
    PRIMARY KEY (workspace, digest, stream),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
CREATE INDEX rejections_stream ON rejections (workspace, stream);

CREATE TABLE pending (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    lane text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now(),
    lease uuid,
    attempts integer NOT NULL DEFAULT 0,
    PRIMARY KEY (workspace, stream, lane),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX pending_due ON pending (lane, workspace, due_at);

-- One row for each stream that a task waits on. Ids sort by time.
CREATE TABLE tasks (
    workspace uuid NOT NULL,
    id uuid NOT NULL,
    part integer NOT NULL,
    stream uuid,
    seq bigint,
    kind text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    status text NOT NULL DEFAULT 'queued',
    attempts integer NOT NULL DEFAULT 0,
    degraded boolean NOT NULL DEFAULT false,
    error text,
    created_at timestamptz NOT NULL,
    finished_at timestamptz,
    PRIMARY KEY (workspace, id, part)
);
CREATE INDEX tasks_open ON tasks (workspace, stream, seq) WHERE status <> 'succeeded';

CREATE TABLE tombstones (
    workspace uuid NOT NULL,
    position bigint NOT NULL, -- in the feed
    stream uuid NOT NULL,
    kind text NOT NULL,
    withheld boolean NOT NULL,
    partition_digest bytea NOT NULL,
    subject_digest bytea NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    version bigint, -- set if the stream stays, and only this version and those before it were erased
    PRIMARY KEY (workspace, position)
);

-- Positions have no gaps and are never given again: an erased stream leaves its rows behind, blank.
-- A cursor carries its row's mark, which tells it from a position given anew after a database restore.
CREATE TABLE feed (
    workspace uuid NOT NULL,
    position bigint NOT NULL,
    mark integer NOT NULL DEFAULT floor(random() * 2147483647),
    stream uuid,
    seq bigint,
    PRIMARY KEY (workspace, position)
);
CREATE UNIQUE INDEX feed_stream ON feed (workspace, stream, seq) WHERE stream IS NOT NULL;

-- The schemas that hold read models, and the embedding model of those that hold vectors.
CREATE TABLE read_models (
    schema text PRIMARY KEY,
    model text,
    problem text, -- why workers cannot load the model
    built_at timestamptz NOT NULL DEFAULT now()
);
