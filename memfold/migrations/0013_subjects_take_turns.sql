-- The subject that a stream had when it was marked. It decides only whose turn the work takes.
ALTER TABLE pending ADD subject text COLLATE "C" NOT NULL DEFAULT '';
UPDATE pending p SET subject = s.subject FROM streams s WHERE (s.workspace, s.stream) = (p.workspace, p.stream);
DROP INDEX pending_due;
CREATE INDEX pending_due ON pending (lane, workspace, subject, due_at);
