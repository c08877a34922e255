ALTER TABLE memories ADD background boolean NOT NULL DEFAULT false, ADD hidden boolean NOT NULL DEFAULT false;
