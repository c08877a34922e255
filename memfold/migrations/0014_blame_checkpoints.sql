-- Whether a snapshot of a file also holds its blame. A base always does, whatever this says.
ALTER TABLE snapshots ADD blamed boolean NOT NULL DEFAULT false;
