CREATE TABLE people (
    id uuid PRIMARY KEY,
    account uuid NOT NULL REFERENCES accounts,
    email text NOT NULL UNIQUE,
    password_hash text NOT NULL,
    role text NOT NULL,
    workspaces uuid[], -- null for all that the account has or gets
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX people_account ON people (account);

-- An account was one person, who keeps its id and their sessions.
INSERT INTO people (id, account, email, password_hash, role, created_at)
SELECT id, id, email, password_hash, 'owner', created_at FROM accounts WHERE email IS NOT NULL;
ALTER TABLE accounts DROP email, DROP password_hash;

ALTER TABLE sessions RENAME account TO person;
ALTER TABLE sessions DROP CONSTRAINT sessions_account_fkey, ADD FOREIGN KEY (person) REFERENCES people ON DELETE CASCADE;
ALTER INDEX sessions_account RENAME TO sessions_person;

CREATE TABLE invitations (
    id uuid PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    account uuid NOT NULL REFERENCES accounts,
    email text NOT NULL,
    role text NOT NULL,
    workspaces uuid[],
    invited_by text NOT NULL, -- a principal
    expires_at timestamptz NOT NULL,
    UNIQUE (account, email)
);

-- What the dashboard answered to a form, for when it is sent again. Only that form holds the key to its reply.
CREATE TABLE sent_forms (digest bytea PRIMARY KEY, reply bytea, at timestamptz NOT NULL DEFAULT now());
CREATE INDEX sent_forms_at ON sent_forms (at);
