ALTER TABLE memories ADD background boolean NOT NULL DEFAULT false, ADD hidden boolean NOT NULL DEFAULT false;
ALTER TABLE files ADD flagged boolean NOT NULL DEFAULT false;
ALTER TABLE memories ADD first_said_at timestamptz, ADD changed_at timestamptz, ADD expires_at timestamptz,
    ADD sayings jsonb NOT NULL DEFAULT '[{}]';
