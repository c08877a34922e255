ALTER TABLE memories ADD background boolean NOT NULL DEFAULT false, ADD hidden boolean NOT NULL DEFAULT false;
ALTER TABLE files ADD flagged boolean NOT NULL DEFAULT false;
