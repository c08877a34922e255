"""The search index by itself, with no log or server around it."""

from functools import cache
from importlib.resources import files
from uuid import uuid4, uuid5

import psycopg
from psycopg.conninfo import make_conninfo

from projections.search import store
from projections.search.chunking import passages
from projections.search.embedding import DEFAULT_MODEL, load_embedder
from projections.search.entries import Entry
from projections.search.query import Scope, rank, topic


def create_index(servers):
    """The URL of a database whose index was built under another name, as a replay builds it."""
    with psycopg.connect(servers.database_url, autocommit=True) as conn:
        conn.execute("CREATE DATABASE search_index")
    url = make_conninfo(servers.database_url, dbname="search_index")
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute("CREATE EXTENSION IF NOT EXISTS vector")
        conn.execute("CREATE TABLE read_models AS SELECT %s AS schema, %s AS model", ["search", DEFAULT_MODEL])
        conn.execute("CREATE SCHEMA building; SET search_path = building, public")
        conn.execute("CREATE TABLE progress (workspace uuid, stream uuid, seq bigint, PRIMARY KEY (workspace, stream))")
        conn.execute(files("projections.search").joinpath("schema.sql").read_text())
        conn.execute("ALTER SCHEMA building RENAME TO search")
    return url


@cache
def embedded(text):
    return load_embedder(DEFAULT_MODEL).embed_query(text)


async def embed(text):
    return embedded(text)


class Index:
    """A workspace of the test's own."""

    def __init__(self, conn, workspace):
        self.conn, self.workspace = conn, workspace

    def entry(self, text, *, stream=None, corpus="memories", partition="default", subject="ann", **fields):
        stream = uuid5(self.workspace, stream) if stream else uuid4()
        return Entry(self.workspace, stream, corpus, partition, subject, text, **fields)

    def scope(self, *subjects, **fields):
        return Scope(self.workspace, dict.fromkeys(["memories", "files"], subjects or ["ann"]), **fields)

    async def put(self, *entries, embed=embedded):
        model = load_embedder(DEFAULT_MODEL)
        items = [(entry.workspace, entry.stream, entry, passages(entry, model)) for entry in entries]
        cut = [passage for item in items for passage in item[3]]
        vectors = {p.digest: store.as_vector(embed(p.embedded_text)) for p in cut} if embed else {}
        async with self.conn.transaction():
            await self.conn.execute(
                "INSERT INTO search.progress SELECT *, 1 FROM unnest(%s, %s) ON CONFLICT DO NOTHING",
                [[entry.workspace for entry in entries], [entry.stream for entry in entries]],
            )
            await store.write(self.conn, "search", items, vectors, DEFAULT_MODEL)
        return entries

    async def erase(self, *entries):
        await self.conn.execute(
            "DELETE FROM search.progress WHERE stream = ANY(%s)", [[entry.stream for entry in entries]]
        )

    async def search(self, query, scope=None, *, limit=10, where=None, exclude=(), **options):
        scope = scope or self.scope()
        vector = embedded(await topic(self.conn, scope, query, where=where, exclude=exclude))
        options = {"limit": limit, "where": where, "exclude": exclude, "embed": embed} | options
        return await rank(self.conn, scope, query, vector, **options)

    async def texts(self, query, scope=None, **options):
        return [hit.text for hit in await self.search(query, scope, **options)]

    async def rows(self, columns, table):
        statement = f"SELECT {columns} FROM search.{table} WHERE workspace = %s"
        return sorted(await (await self.conn.execute(statement, [self.workspace])).fetchall())
