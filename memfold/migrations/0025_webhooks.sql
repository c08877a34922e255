CREATE TABLE webhooks (
    workspace uuid NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    id uuid NOT NULL,
    url text NOT NULL,
    types text[] NOT NULL,
    secret bytea NOT NULL, -- encrypted under the master key
    key_id text, -- of the key that added or last resumed it, unless a person did
    created_at timestamptz NOT NULL DEFAULT now(),
    paused text, -- why
    position bigint NOT NULL, -- the feed up to here has been made into deliveries
    sequence bigint NOT NULL DEFAULT 0, -- of the last delivery made
    news bigint NOT NULL DEFAULT 0, -- rises with each thing to tell, so that a worker sees what came during its turn
    due_at timestamptz, -- null while there is nothing to tell
    lease uuid,
    failures integer NOT NULL DEFAULT 0, -- in a row
    failing_since timestamptz,
    PRIMARY KEY (workspace, id)
) WITH (fillfactor = 50);
CREATE INDEX webhooks_due ON webhooks (due_at) WHERE due_at IS NOT NULL AND paused IS NULL;

-- A delivery names a stretch of the feed or a task, and its body is worked out for each attempt.
-- So nothing here has to be erased or withheld.
CREATE TABLE webhook_deliveries (
    workspace uuid NOT NULL,
    webhook uuid NOT NULL,
    sequence bigint NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    type text NOT NULL,
    after bigint NOT NULL,
    until bigint NOT NULL,
    task uuid,
    at timestamptz NOT NULL, -- of what it tells of
    state text NOT NULL DEFAULT 'waiting',
    attempts integer NOT NULL DEFAULT 0,
    attempted_at timestamptz,
    status integer,
    error text,
    PRIMARY KEY (workspace, webhook, sequence),
    FOREIGN KEY (workspace, webhook) REFERENCES webhooks ON DELETE CASCADE
);

-- Failed tasks are not in the feed. Each waits here until the feed before it has been made into deliveries.
CREATE TABLE webhook_failed_tasks (
    workspace uuid NOT NULL,
    webhook uuid NOT NULL,
    position bigint NOT NULL,
    task uuid NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (workspace, webhook, position, task),
    FOREIGN KEY (workspace, webhook) REFERENCES webhooks ON DELETE CASCADE
);
