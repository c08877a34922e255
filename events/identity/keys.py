"""API keys. Only their digests are stored."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from cachetools import TTLCache

from events.domain.access import DEFAULT_VERBS, Caller, Verb
from events.domain.model import MAX_ID_CHARACTERS, Actor
from events.errors import Invalid, NotFound, Unauthenticated
from events.identity import credentials
from events.identity.workspaces import POLICY
from events.store.database import Connection, Database, rows

PREFIX = "mk_live_"
CACHE_SECONDS = 2  # how long a process trusts what it has read of a key

COLUMNS = """id, account, workspace, name, created_at, revoked_at,
    verbs, subject, reads_workspace, partition, multi_tenant, expires_at"""


@dataclass(frozen=True)
class Limits:
    verbs: frozenset[Verb] = DEFAULT_VERBS
    subject: str | None = None
    reads_workspace: bool = False
    partition: str | None = None
    multi_tenant: bool = False
    expires_at: datetime | None = None

    def excess_over(self, other: "Limits") -> str | None:
        """The first respect in which these allow what the others do not."""
        wider = {
            "verbs": not self.verbs <= other.verbs,
            "user_id or agent_id": other.subject not in (None, self.subject),
            "reads": other.subject and self.reads_workspace and not other.reads_workspace,
            "partition": other.partition not in (None, self.partition),
            "multi_tenant": other.multi_tenant and not self.multi_tenant,
            "expires_at": other.expires_at and not (self.expires_at and self.expires_at <= other.expires_at),
        }
        return next((respect for respect, is_wider in wider.items() if is_wider), None)


@dataclass(frozen=True)
class Key:
    id: str
    account: UUID
    workspace: UUID | None  # None for a master key
    name: str
    created_at: datetime
    revoked_at: datetime | None
    limits: Limits

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        expired = self.limits.expires_at and self.limits.expires_at <= datetime.now(UTC)
        return "revoked" if self.revoked_at else "expired" if expired else "active"


def _key(row: Any) -> Key:
    key_id, account, workspace, name, created_at, revoked_at, verbs, *limits = row
    return Key(key_id, account, workspace, name, created_at, revoked_at, Limits(frozenset(map(Verb, verbs)), *limits))


async def create(conn: Connection, account: UUID, workspace: UUID | None, name: str, limits: Limits) -> tuple[Key, str]:
    """A new key and its secret, which cannot be had again."""
    if not limits.verbs:
        raise Invalid("verbs: a key needs at least one verb.")
    for field, value in (
        ("subject", limits.subject and limits.subject.partition(":")[2]),
        ("partition", limits.partition),
    ):
        if value is not None and not (value.strip() and len(value) <= MAX_ID_CHARACTERS):
            raise Invalid(f"{field}: it must be 1-{MAX_ID_CHARACTERS} characters and not blank.")
    if limits.expires_at and limits.expires_at <= datetime.now(UTC):
        raise Invalid("expires_at: the time is in the past.")
    prefix = secrets.token_hex(6)
    secret = f"{PREFIX}{prefix}{secrets.token_hex(20)}"
    [row] = await rows(
        conn,
        f"""INSERT INTO api_keys (id, digest, account, workspace, name, verbs, subject, reads_workspace, partition,
                                  multi_tenant, expires_at)
        VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING {COLUMNS}""",
        (
            f"mk_{prefix}",
            credentials.digest(secret),
            account,
            workspace,
            name,
            [verb.value for verb in Verb if verb in limits.verbs],
            limits.subject,
            limits.reads_workspace,
            limits.partition,
            limits.multi_tenant,
            limits.expires_at,
        ),
    )
    return _key(row), secret


async def of_workspace(conn: Connection, workspace: UUID) -> list[Key]:
    query = f"SELECT {COLUMNS} FROM api_keys WHERE workspace = %s ORDER BY created_at, id"
    return [_key(row) for row in await rows(conn, query, (workspace,))]


async def of_account(conn: Connection, account: UUID) -> list[Key]:
    query = f"SELECT {COLUMNS} FROM api_keys WHERE account = %s ORDER BY created_at, id"
    return [_key(row) for row in await rows(conn, query, (account,))]


async def get(conn: Connection, key_id: str) -> Key:
    [row] = await rows(conn, f"SELECT {COLUMNS} FROM api_keys WHERE id = %s", (key_id,))
    return _key(row)


async def revoke(conn: Connection, workspace: UUID | None, key_id: str) -> Key:
    found = await rows(
        conn,
        f"""UPDATE api_keys SET revoked_at = coalesce(revoked_at, now())
        WHERE workspace IS NOT DISTINCT FROM %s AND id = %s RETURNING {COLUMNS}""",
        (workspace, key_id),
    )
    if not found:
        raise NotFound("There is no such key.")
    return _key(found[0])


async def until_forgotten() -> None:
    """After a revocation has committed, and before it is acknowledged: by then every process has asked again."""
    await asyncio.sleep(CACHE_SECONDS)


class Authenticator:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: TTLCache[bytes, tuple[float, Caller, datetime | None]] = TTLCache(10_000, CACHE_SECONDS)

    async def caller(self, secret: str) -> Caller:
        digest = credentials.digest(secret)
        known = self._known.get(digest)
        if known is None or time.monotonic() - known[0] >= CACHE_SECONDS:  # from the question, however slow the answer
            known = time.monotonic(), *await self._look_up(digest)
            if not known[1].is_master:  # which must span a new workspace at once
                self._known[digest] = known
        _, caller, expires_at = known
        if expires_at and expires_at <= datetime.now(UTC):
            raise Unauthenticated("This API key has expired.")
        return caller

    async def _look_up(self, digest: bytes) -> tuple[Caller, datetime | None]:
        found = await self._db.rows(
            f"""SELECT (SELECT json_object_agg(w.id, w.policy ORDER BY w.created_at) FROM workspaces w
                WHERE w.account = k.account AND w.id = coalesce(k.workspace, w.id)),
            {COLUMNS} FROM api_keys k WHERE digest = %s AND revoked_at IS NULL""",
            (digest,),
        )
        if not found:
            raise Unauthenticated("This API key is unknown or revoked.")
        key = _key(found[0][1:])
        policies = {UUID(workspace): POLICY.validate_python(policy) for workspace, policy in found[0][0].items()}
        caller = Caller(
            account=key.account,
            workspaces=tuple(policies),
            actor=Actor(f"key:{key.id}", key.id),
            key_name=key.name,
            verbs=key.limits.verbs,
            is_master=key.workspace is None,
            subject=key.limits.subject,
            reads_workspace=key.limits.reads_workspace,
            partition=key.limits.partition,
            multi_tenant=key.limits.multi_tenant,
            may_be_audited=any(policy.audit_access for policy in policies.values()),
            allowances=tuple(one for workspace, policy in policies.items() for one in policy.allowances(workspace)),
        )
        return caller, key.limits.expires_at
