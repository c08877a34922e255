-- Each reply that is learned is checked against its subject's withheld memories.
CREATE INDEX streams_withheld ON streams (workspace, subject, at) WHERE withheld;
