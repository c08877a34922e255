CREATE TABLE files (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    kind text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    entity text COLLATE "C" NOT NULL, -- the subject's id
    name text COLLATE "C" NOT NULL,
    live boolean NOT NULL,
    version bigint NOT NULL,
    revision bigint NOT NULL,
    size integer NOT NULL,
    characters integer NOT NULL,
    content_hash bytea NOT NULL,
    op text NOT NULL,
    author text,
    principal text NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    attributes jsonb NOT NULL,
    facets jsonb NOT NULL, -- what filters match, as in the search index
    flagged boolean NOT NULL, -- it is live, and has a flag that no person has dismissed
    content bytea NOT NULL,
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
);
CREATE INDEX files_by_subject ON files (workspace, kind, subject, name);
CREATE INDEX files_flagged ON files (workspace, created_at) WHERE flagged;
CREATE INDEX memory_files_in_order ON files (workspace, partition, entity, name) WHERE kind = 'memory_file' AND live;

CREATE TABLE memories (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    kind text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    live boolean NOT NULL,
    withheld boolean NOT NULL,
    verification text NOT NULL,
    version bigint NOT NULL,
    category text NOT NULL,
    content text NOT NULL,
    said_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    facets jsonb NOT NULL,
    background boolean NOT NULL,
    hidden boolean NOT NULL, -- withheld only because another memory is
    first_said_at timestamptz, -- this and the next are null only in bridged rows
    changed_at timestamptz,
    expires_at timestamptz,
    sayings jsonb NOT NULL, -- each session and metadata that it was said with
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
);
CREATE INDEX memories_by_subject ON memories (workspace, kind, subject, created_at, stream) WHERE live;
CREATE INDEX memories_withheld ON memories (workspace, kind, subject) WHERE live AND withheld;

-- Batches and conversations. Their text stays in the log.
CREATE TABLE messages (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    kind text NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    live boolean NOT NULL,
    size integer NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    attributes jsonb NOT NULL,
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
);
CREATE INDEX messages_by_subject ON messages (workspace, kind, subject);

CREATE TABLE procedures (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL, -- its owner
    live boolean NOT NULL,
    withheld boolean NOT NULL,
    visibility text NOT NULL,
    version bigint NOT NULL,
    pending_version bigint,
    verification text NOT NULL, -- of the newest version
    size integer NOT NULL,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
);
CREATE INDEX procedures_in_order ON procedures (workspace, created_at, stream) WHERE live
