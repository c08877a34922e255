-- Who was shown which document, in workspaces that ask for it. It holds no name or text of a document,
-- and a document's rows are erased with it.
CREATE TABLE access_audit (
    workspace uuid NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    action text NOT NULL,
    stream uuid NOT NULL,
    doc_id uuid NOT NULL,
    query_id uuid, -- shared by the hits of one search
    PRIMARY KEY (workspace, at, id),
    FOREIGN KEY (workspace, stream) REFERENCES streams ON DELETE CASCADE
);
CREATE INDEX access_audit_stream ON access_audit (workspace, stream);
CREATE INDEX access_audit_age ON access_audit (at);
