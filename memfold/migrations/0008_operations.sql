-- Set while a task that can count its work is under way, and kept after.
ALTER TABLE tasks ADD done bigint, ADD total bigint;

-- The replay that was asked for over HTTP and has not ended. There is at most one.
CREATE TABLE replay_request (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    workspace uuid NOT NULL, -- where its task is
    task uuid NOT NULL,
    projections text[] NOT NULL,
    use_configured_model boolean NOT NULL,
    false_starts integer NOT NULL DEFAULT 0 -- since it last got further
);
