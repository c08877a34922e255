-- Finds the leases that have run out, however long the queue is.
CREATE INDEX pending_leased ON pending (lane, due_at) WHERE lease IS NOT NULL;
