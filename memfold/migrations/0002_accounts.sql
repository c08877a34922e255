-- Both are null until the default account is claimed.
ALTER TABLE accounts ADD email text UNIQUE, ADD password_hash text;

CREATE UNIQUE INDEX one_master_key ON api_keys (account) WHERE workspace IS NULL AND revoked_at IS NULL;
CREATE INDEX api_keys_account ON api_keys (account, workspace);

-- Each process that starts before the default account is claimed prints a token of its own.
CREATE TABLE setup_tokens (digest bytea PRIMARY KEY);

CREATE TABLE sessions (
    digest bytea PRIMARY KEY,
    account uuid NOT NULL REFERENCES accounts,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_account ON sessions (account);

-- Recent tries at a password or a sign-up. Digests, because people type passwords into the wrong field.
CREATE TABLE attempts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email bytea NOT NULL,
    address bytea NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX attempts_email ON attempts (email);
CREATE INDEX attempts_address ON attempts (address);
CREATE INDEX attempts_at ON attempts (at);

CREATE TABLE usage (
    workspace uuid PRIMARY KEY REFERENCES workspaces,
    writes bigint NOT NULL,
    retrievals bigint NOT NULL
);
