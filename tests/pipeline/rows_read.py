"""What some work costs Postgres, counted in rows and not in time."""

import psycopg

READ = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables WHERE relname = ANY(%s)"
END_OTHERS = """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid()"""


def rows_read(deployment, core, *tables):
    """A connection's counts are sure to be in once it has ended."""
    deployment.disconnect()
    with psycopg.connect(deployment.database_url, autocommit=True) as conn:
        conn.execute(END_OTHERS)
        [(read,)] = conn.execute(READ, (list(tables),))
    core.run(core.log.db._pool.drain())
    return read
