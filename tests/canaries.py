"""Words that stand in one text only, and a search of a whole database for them, encrypted or not."""

import re
import string
import zlib
from contextlib import suppress

import psycopg

from events.store.codec import DEFLATED
from events.store.crypto import MasterKey

# Letters alone, which the screen lets through, with an ending that no stemmer cuts.
CANARY = re.compile("zq[a-z]{8}q")
IN_HEX = "7a71(?:[67][0-9a-f]){8}71"

TABLES = """SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
    WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""
SEALED = """SELECT workspace, stream, wrapped, purpose, seq, payload FROM stream_keys JOIN (
        SELECT workspace, stream, 'event' AS purpose, seq, payload FROM events WHERE payload IS NOT NULL
        UNION ALL SELECT workspace, stream, 'snapshot', seq, payload FROM snapshots
    ) sealed USING (workspace, stream)"""


def new_canary(rng):
    return f"zq{''.join(rng.choices(string.ascii_lowercase, k=8))}q"


def sentence(canary, number):
    """The number stands on both sides, so that the change from one such text to another holds the whole canary."""
    return f"My boat {number} is called {canary} since day {number}."


def canaries_in(text):
    return set(CANARY.findall(text))


def stored(deployment):
    """Where each canary is: in a table, as text or bytes, or in a payload that the master key opens."""
    found = {}
    for place, canary in (*_in_rows(deployment), *_in_payloads(deployment)):
        found.setdefault(canary, set()).add(place)
    return found


def _in_rows(deployment):
    while True:
        scans = (
            f"SELECT DISTINCT '{table}', m[1] FROM {table} t, regexp_matches(t::text, %(either)s, 'g') m"
            for (table,) in deployment.sql(TABLES)
        )
        # A replay may swap its tables in meanwhile.
        with suppress(psycopg.errors.UndefinedTable, psycopg.errors.DeadlockDetected):
            rows = deployment.sql(" UNION ALL ".join(scans), {"either": f"{CANARY.pattern}|{IN_HEX}"})
            return [(table, word if word[0] == "z" else bytes.fromhex(word).decode("latin-1")) for table, word in rows]


def _in_payloads(deployment):
    master_key = MasterKey((deployment.folder / "master.key").read_text())
    for workspace, stream, wrapped, purpose, seq, payload in deployment.sql(SEALED):
        packed = master_key.unwrap(workspace, stream, wrapped).open(purpose, seq, payload)
        plain = zlib.decompress(packed[1:]) if packed.startswith(DEFLATED) else packed
        yield from ((f"{purpose} {seq} of {stream}", canary) for canary in canaries_in(plain.decode("latin-1")))
