-- The idempotency keys of requests that logged no event, or whose messages were erased.
-- The other keys are on the events that they wrote.
CREATE TABLE receipts (
    workspace uuid NOT NULL,
    idempotency_key bytea NOT NULL,
    request bytea, -- null once its words are erased
    stream uuid, -- with seq, the state that a write found and left unchanged
    seq bigint,
    task uuid, -- if the request had one of its own
    counts jsonb, -- of what an erasure took
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (workspace, idempotency_key),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
CREATE INDEX receipts_stream ON receipts (workspace, stream);
CREATE INDEX receipts_age ON receipts (at);

-- How much of each allowance has been used in its latest period. Redis counts ahead of this, and starts from it.
CREATE TABLE allowance_counts (
    workspace uuid NOT NULL REFERENCES workspaces,
    use text NOT NULL,
    period text NOT NULL,
    starts_at timestamptz NOT NULL,
    used bigint NOT NULL,
    PRIMARY KEY (workspace, use, period)
);
