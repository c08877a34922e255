CREATE TABLE versions (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    version bigint NOT NULL,
    seq bigint NOT NULL,
    size integer NOT NULL,
    content_hash bytea NOT NULL,
    op text NOT NULL,
    author text,
    principal text NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (workspace, stream, version),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
)
