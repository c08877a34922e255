ALTER TABLE streams ADD COLUMN expires_at timestamptz;
-- A request asks what is next due in its workspace, and a worker what is due anywhere.
CREATE INDEX streams_expiring ON streams (workspace, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX streams_due ON streams (expires_at) WHERE expires_at IS NOT NULL;
