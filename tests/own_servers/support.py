from uuid import uuid4

from psycopg.conninfo import make_conninfo

TEXT = "# Pets\nOur puppy chews slippers.\n# Bills\nInvoices are due in thirty days.\n"


def as_new_role(deployment, *statements):
    """Have the deployment connect as an ordinary role, once the superuser has run these. Returns its name."""
    role = f"app_{uuid4().hex[:12]}"
    [(database,)] = deployment.sql("SELECT current_database()")
    for statement in ("CREATE ROLE {role} LOGIN", *statements):
        deployment.sql(statement.format(role=role, database=database))
    deployment.settings["database_url"] = make_conninfo(deployment.database_url, user=role)
    return role


def as_managed(deployment):
    """As on a hosted service: no superuser, a schema of its own, pgvector off the path, and a statement timeout."""
    return as_new_role(
        deployment,
        "CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions",
        "GRANT USAGE ON SCHEMA extensions TO {role}",
        "CREATE SCHEMA AUTHORIZATION {role}",
        "GRANT CREATE ON DATABASE {database} TO {role}",
        "ALTER ROLE {role} SET statement_timeout = '2s'",
        "CREATE TABLE events (theirs text); CREATE TABLE migrations (theirs text); GRANT ALL ON events TO {role}",
    )


def refusal(deployment, *command, **settings):
    result = deployment.cli(*command or ("keys", "list"), check=False, **settings)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr.strip()


def finds_by_meaning(api):
    [hit] = api.v2("search", query="which pet ruins shoes?", method="vector", top_k=1)["hits"]
    return hit["text"] == "Our puppy chews slippers."
