-- The messages and statements that wait for the language model, or that it failed on.
CREATE TABLE undistilled (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    part text NOT NULL, -- a message's number, or a statement's digest
    line uuid NOT NULL,
    since timestamptz NOT NULL,
    place integer NOT NULL,
    seqs int8range NOT NULL, -- of the writes whose tasks wait for it
    pieces_done integer NOT NULL DEFAULT 0, -- of a long message
    again boolean NOT NULL, -- it has been learned from before
    error text,
    PRIMARY KEY (workspace, stream, part),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
CREATE INDEX undistilled_next ON undistilled (workspace, line, since, stream, place) WHERE error IS NULL;
CREATE INDEX undistilled_failed ON undistilled (workspace, stream) WHERE error IS NOT NULL;

-- Each subject's parts wait in a line, which one worker has at a time. A digest of the subject names it.
CREATE TABLE distil_lines (
    workspace uuid NOT NULL,
    line uuid NOT NULL,
    due_at timestamptz NOT NULL DEFAULT now(),
    lease uuid,
    setbacks integer NOT NULL DEFAULT 0, -- in a row, with the first of its parts
    problem text,
    PRIMARY KEY (workspace, line)
);
CREATE INDEX distil_lines_due ON distil_lines (workspace, due_at);

-- A row while the language model is out.
CREATE TABLE model_outage (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    cause text NOT NULL,
    problem text NOT NULL,
    pauses integer NOT NULL,
    paused_until timestamptz NOT NULL
);

CREATE TABLE model_usage (
    workspace uuid PRIMARY KEY REFERENCES workspaces,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL
);

-- One message's memories are found without reading those of its whole conversation.
DROP INDEX links_source;
CREATE INDEX links_source ON links (workspace, source, part);
