-- Run with search_path set to a schema that already has `progress`. The schema is renamed when it goes
-- live, so nothing here may name it.

-- What may change without touching a stream's passages: an edit at the top of a file moves every offset.
CREATE TABLE entries (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    facets jsonb NOT NULL,
    keys bytea[] NOT NULL,  -- its passages
    starts integer[] NOT NULL,  -- and where each begins
    PRIMARY KEY (workspace, stream),
    FOREIGN KEY (workspace, stream) REFERENCES progress ON DELETE CASCADE
);

-- Inserted and deleted, never updated: `key` is a hash of all that the row is made from.
CREATE TABLE passages (
    workspace uuid NOT NULL,
    stream uuid NOT NULL,
    key bytea NOT NULL,
    corpus text COLLATE "C" NOT NULL,
    partition text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    speaker text NOT NULL,
    said_at timestamptz,
    thread bigint NOT NULL,  -- a hash of the conversation's id and its scope, or 0
    position integer NOT NULL,
    length integer NOT NULL,  -- in terms
    asking real NOT NULL,  -- the share of the text that is questions
    tells_time boolean NOT NULL,
    in_graph boolean NOT NULL,  -- whether the HNSW index has it
    words tsvector NOT NULL,  -- a term's one "position" is its count; "@ann" says that Ann is the speaker
    embedding halfvec,
    digest bytea NOT NULL,
    text bytea NOT NULL,
    assistant boolean NOT NULL,  -- whether an assistant said it
    superseded boolean NOT NULL,
    layer smallint NOT NULL,  -- a `Layer`
    told bytea NOT NULL,  -- the spans of time that it speaks of, as pairs of float8
    traits bytea NOT NULL,  -- the log-odds of each `Trait` as float2, or empty for a file
    notability real NOT NULL,  -- above 0 if the profile needs to see it
    section integer NOT NULL,  -- a hash of its heading path
    opening boolean NOT NULL,  -- whether it is the first of its section
    title text NOT NULL,  -- its file's name, without folders or extension
    PRIMARY KEY (workspace, stream, key),
    FOREIGN KEY (workspace, stream) REFERENCES entries ON DELETE CASCADE
) WITH (toast_tuple_target = 8160);  -- a scan reads every vector, so they stay in the row
-- A planner that thinks a workspace is empty takes any index that starts with it, and reads the whole
-- workspace for each stream. So it is told nothing of workspaces, and each further index has a condition
-- that only its own queries state.
ALTER TABLE passages ALTER workspace SET STATISTICS 0;
CREATE INDEX passages_by_scope ON passages (workspace, corpus, subject, partition, said_at)
    WHERE corpus <> '';
CREATE INDEX passages_by_thread ON passages (workspace, thread, position) WHERE thread <> 0;
CREATE INDEX passages_outside_graph ON passages (workspace) WHERE NOT in_graph AND embedding IS NOT NULL;
CREATE INDEX passages_for_profile ON passages (workspace, corpus, subject) WHERE notability > 0;
-- As arrays, workspace and subject fit in a GIN index, which then skips other people's postings.
CREATE INDEX passages_by_word ON passages USING gin ((ARRAY[workspace]), (ARRAY[subject]), words)
    WITH (gin_pending_list_limit = 512);

-- BM25's statistics, for scopes too large to count at each search.
CREATE TABLE sizes (
    workspace uuid NOT NULL,
    corpus text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    partition text COLLATE "C" NOT NULL,
    passages bigint NOT NULL,
    length bigint NOT NULL,
    fingerprint bigint,  -- the XOR of its passages' marks, by which a process checks its copy of them
    PRIMARY KEY (workspace, corpus, subject, partition)
) WITH (fillfactor = 50);

CREATE TABLE terms (
    workspace uuid NOT NULL,
    term text COLLATE "C" NOT NULL,
    corpus text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    partition text COLLATE "C" NOT NULL,
    passages integer NOT NULL,
    PRIMARY KEY (workspace, term, corpus, subject, partition)
) WITH (fillfactor = 70);

-- Writers of one subject share rows of statistics, so they take turns, in one order.
-- Each turn is a lock, and a step or an erasure writes at most a few hundred streams in one transaction.
CREATE FUNCTION turn_of(workspace uuid, subject text) RETURNS uuid LANGUAGE sql IMMUTABLE
    RETURN md5(workspace::text || subject)::uuid;
CREATE FUNCTION take_turn(passages regclass, wanted uuid[]) RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(passages::oid::integer, turn)
    FROM (SELECT DISTINCT uuid_hash(one) AS turn FROM unnest(wanted) one ORDER BY 1) turns
$$;

CREATE FUNCTION mark_of(stream uuid, key bytea) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN hashtextextended(encode(key, 'hex'), uuid_hash_extended(stream, 0));

CREATE FUNCTION count_passages() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
    emptied tid[];
BEGIN
    EXECUTE format(
        'SELECT %1$I.take_turn($1, ARRAY(SELECT DISTINCT %1$I.turn_of(workspace, subject) FROM changed))',
        TG_TABLE_SCHEMA
    ) USING TG_RELID::regclass;

    EXECUTE format($sql$
        WITH counted AS (
            INSERT INTO %1$I.sizes AS size
            SELECT workspace, corpus, subject, partition, $1 * count(*), $1 * sum(length),
                bit_xor(%1$I.mark_of(stream, key))
            FROM changed GROUP BY 1, 2, 3, 4
            ON CONFLICT (workspace, corpus, subject, partition) DO UPDATE
            SET passages = size.passages + excluded.passages, length = size.length + excluded.length,
                fingerprint = size.fingerprint # excluded.fingerprint
            RETURNING ctid AS place, passages
        ) SELECT array_agg(place) FROM counted WHERE passages = 0
    $sql$, TG_TABLE_SCHEMA) INTO emptied USING sign;
    IF emptied IS NOT NULL THEN
        EXECUTE format('DELETE FROM %I.sizes WHERE ctid = ANY($1)', TG_TABLE_SCHEMA) USING emptied;
    END IF;

    -- A term that no passage has any more must go: it may be a word of erased text.
    EXECUTE format($sql$
        WITH counted AS (
            INSERT INTO %I.terms AS known
            SELECT workspace, term COLLATE "C", corpus, subject, partition, $1 * count(*)
            FROM changed, unnest(tsvector_to_array(words)) term GROUP BY 1, 2, 3, 4, 5
            ON CONFLICT (workspace, term, corpus, subject, partition) DO UPDATE
            SET passages = known.passages + excluded.passages
            RETURNING ctid AS place, passages
        ) SELECT array_agg(place) FROM counted WHERE passages = 0
    $sql$, TG_TABLE_SCHEMA) INTO emptied USING sign;
    IF emptied IS NOT NULL THEN
        EXECUTE format('DELETE FROM %I.terms WHERE ctid = ANY($1)', TG_TABLE_SCHEMA) USING emptied;
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER count_inserted AFTER INSERT ON passages REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_passages();
CREATE TRIGGER count_deleted AFTER DELETE ON passages REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_passages();
