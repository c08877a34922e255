"""A Postgres that someone else has set up, and may be using too."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from memfold.backup import archive
from memfold.migrations.runner import KNOWN, tables_made_by
from projections.search import shortlist, store
from tests.harness import Deployment, eventually
from tests.own_servers.programs import old_postgres, redis_cluster
from tests.own_servers.support import TEXT, as_managed, as_new_role, finds_by_meaning, refusal
from tests.search.support import Index, create_index


def tables_in(deployment, schema):
    return {name for (name,) in deployment.sql("SELECT tablename FROM pg_tables WHERE schemaname = %s", (schema,))}


def test_a_managed_database_serves_replays_and_is_backed_up(deploy):
    deployment, target = deploy(), deploy()
    role = as_managed(deployment)
    deployment.start_worker()
    deployment.start_api()
    api = deployment.client()
    api.done(api.put_file("notes.md", TEXT))
    assert tables_in(deployment, role) == tables_made_by(KNOWN)
    assert deployment.sql("SELECT * FROM public.events") == []

    deployment.cli("replay")
    assert finds_by_meaning(api)

    with psycopg.connect(deployment.database_url) as holder, ThreadPoolExecutor(1) as thread:
        holder.execute(f"SELECT FROM {role}.streams FOR UPDATE")
        write = thread.submit(api.patch_file, "notes.md", op="append", content="More.\n")
        outlasted = """SELECT FROM pg_stat_activity
            WHERE usename = %s AND wait_event_type = 'Lock' AND query_start < now() - interval '2.2s'"""
        eventually(lambda: write.done() or deployment.sql(outlasted, (role,)), "the role's timeout to pass")
        holder.rollback()
    assert write.result().is_success, write.result().text

    deployment.cli("backup", file := deployment.folder / "backup", "--with-master-key")
    target.cli("restore-backup", file, "--no-wait")
    assert target.sql("SELECT count(*) FROM streams") == deployment.sql(f"SELECT count(*) FROM {role}.streams")


def test_a_role_that_lacks_rights_is_told_the_sql_that_gives_them(deploy):
    deployment = deploy()
    role = as_new_role(deployment)
    [line] = refusal(deployment).splitlines()
    assert all(lack in line for lack in ("pgvector", "create tables", "create schemas"))
    assert deployment.sql("SELECT FROM pg_tables WHERE tableowner = %s", (role,)) == []
    deployment.sql(line.partition("Have an administrator run: ")[2])
    deployment.cli("keys", "list")


def test_names_that_others_have_taken_are_left_to_them(deploy):
    deployment = deploy()
    deployment.sql("CREATE SCHEMA history_old; CREATE TABLE tasks (theirs text)")
    assert "schema name history_old" in refusal(deployment)
    deployment.sql("DROP SCHEMA history_old")
    line = refusal(deployment)
    assert "table name tasks" in line
    deployment.sql(line.partition("Have an administrator run: ")[2])
    deployment.cli("keys", "list")
    assert tables_in(deployment, "public") == {"tasks"}


def test_the_tables_stay_where_they_are_when_the_role_gets_a_schema(deploy):
    deployment = deploy()
    keys = deployment.cli("keys", "list").stdout
    deployment.sql("CREATE SCHEMA AUTHORIZATION CURRENT_USER")
    assert deployment.cli("keys", "list").stdout == keys
    assert tables_in(deployment, "memfold") == set()


def test_a_database_in_another_encoding_is_refused(deploy):
    deployment = deploy()
    deployment.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0")
    assert "is LATIN1" in refusal(deployment, database_url=make_conninfo(deployment.database_url, dbname="latin"))


def test_a_backup_has_only_our_tables_and_one_that_has_others_restores(deploy, tmp_path):
    source, target, file, mixed = deploy(), deploy(), tmp_path / "backup", tmp_path / "mixed"
    source.cli("keys", "list")
    for deployment in (source, target):
        deployment.sql("CREATE TABLE orders (id serial); INSERT INTO orders DEFAULT VALUES")
    source.cli("backup", file, "--with-master-key")
    with archive.reading(file) as (contents, manifest), archive.writing(mixed) as copy:
        assert manifest.tables.keys() == tables_in(source, "public") - {"orders"}
        assert "orders_id_seq" not in manifest.sequences
        for table in manifest.tables:
            copy.writestr(archive.member(table), contents.read(archive.member(table)))
        copy.writestr(archive.member("orders"), "7\n")  # as memfold 0.1.0 saved it
        manifest.tables["orders"], manifest.sequences["orders_id_seq"] = archive.Table(columns=["id"], rows=1), 7
        copy.writestr(archive.MANIFEST, manifest.model_dump_json())

    assert "left out: orders" in " ".join(target.cli("restore-backup", mixed, "--no-wait").stderr.split())
    assert target.sql("SELECT id, nextval('orders_id_seq') FROM orders") == [(1, 2)]
    assert target.sql("SELECT id FROM api_keys") == source.sql("SELECT id FROM api_keys")


@pytest.fixture(scope="module")
def old_servers(servers):
    with old_postgres() as url:
        yield SimpleNamespace(database_url=url, redis_url=servers.redis_url)


def test_pgvector_0_7_serves_and_status_advises_upgrading(old_servers, tmp_path):
    deployment = Deployment(old_servers, tmp_path)
    try:
        deployment.start_worker()
        deployment.start_api()
        api = deployment.client()
        api.done(api.put_file("notes.md", TEXT))
        assert finds_by_meaning(api)
        assert "Upgrade pgvector 0.7" in deployment.cli("status").stdout
    finally:
        deployment.close()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_pgvector_0_7_ranks_a_large_scope_among_other_peoples_vectors(old_servers, monkeypatch):
    monkeypatch.setattr(store, "OUTSIDE_GRAPH", 0)
    monkeypatch.setattr(shortlist, "SCAN_LIMIT", 0)
    async with await psycopg.AsyncConnection.connect(create_index(old_servers), autocommit=True) as conn:
        await store.configure(conn)
        await store.create_vector_index(conn, "search", 384)
        index = Index(conn, uuid4())
        await index.put(*(index.entry("My dog hates storms.", subject=f"other {number}") for number in range(500)))
        await index.put(index.entry("Our puppy fears thunder."), index.entry("Invoices are due in thirty days."))
        assert await index.texts("dog hates storms", limit=1, exact=False) == ["Our puppy fears thunder."]


@pytest.mark.parametrize("database", ["", "?db=1"])
def test_a_redis_in_cluster_mode_is_refused(servers, deploy, database):
    with redis_cluster(servers.bin_dir) as url:
        command = ("serve", "--port", "0") if database else ("worker",)
        assert "cluster mode" in refusal(deploy(), *command, redis_url=url + database)
