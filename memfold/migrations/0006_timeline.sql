-- Finds the names and scopes that files once had. No other event pays for it.
CREATE INDEX events_moved ON events (workspace, stream, seq) WHERE type = 'moved';
