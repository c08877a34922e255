"""Signing up, in and out, passwords, and who a session's cookie stands for."""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID, uuid4

from events.domain.access import Caller, Role
from events.domain.model import Actor
from events.errors import AlreadyExists, CsrfFailed, Forbidden, NotFound, Unauthenticated
from events.identity import throttle, workspaces
from events.identity.credentials import digest, hash_password, password_matches
from events.identity.people import Access, canonical, checked_email, principal_of
from events.store.database import Connection, Database, rows

SESSION_LIFETIME = timedelta(days=14)
NO_SUCH_INVITATION = "This invitation has been used, withdrawn or has run out. Ask for a new one."
UNCLAIMED = "accounts a WHERE is_default AND NOT EXISTS (SELECT FROM people WHERE account = a.id)"


@dataclass(frozen=True)
class Session:
    secret: str = field(repr=False)  # the cookie's value
    person: UUID
    account: UUID
    email: str
    access: Access
    workspaces: tuple[UUID, ...]

    @property
    def csrf_token(self) -> str:
        return self.sign("csrf")

    def sign(self, text: str) -> str:
        return hmac.new(self.secret.encode(), text.encode(), "sha256").hexdigest()

    def check_csrf(self, token: str | None) -> None:
        if not hmac.compare_digest((token or "").encode(), self.csrf_token.encode()):
            raise CsrfFailed("The CSRF token is missing, or is not this session's.")

    def caller(self, workspace: str | None = None) -> Caller:
        """The person, in the workspace with that id or else in all of theirs."""
        chosen = tuple(each for each in self.workspaces if workspace is None or str(each) == workspace.lower())
        if not chosen:
            raise NotFound("You have no workspace with that id.")
        role, member_of = self.access
        return Caller(
            account=self.account,
            workspaces=chosen,
            actor=Actor(principal_of(self.email)),
            verbs=role.verbs,
            is_person=role is not Role.VIEWER,
            role=role,
            member_of=member_of,
        )


class Accounts:
    """`address` is where a request came from, for the throttle."""

    def __init__(self, db: Database, *, open_signup: bool) -> None:
        self._db = db
        self.open_signup = open_signup

    async def sign_up(self, email: str, password: str, setup_token: str | None, address: str) -> Session:
        """Claim the default account with a set-up token or, without one, make a new account."""
        email = checked_email(email)
        if setup_token is None and not self.open_signup:
            raise Forbidden("Sign-up is closed on this server. It takes the set-up token that the server prints.")

        async def place(conn: Connection) -> tuple[UUID, Access]:
            account = await (_new_account(conn) if setup_token is None else _claim_default(conn, setup_token))
            return account, Access(Role.OWNER)

        return await self._admit(email, password, address, place)

    async def invited(self, token: str) -> tuple[str, Role]:
        """Whom an invitation is for, and as what."""
        query = "SELECT email, role FROM invitations WHERE digest = %s AND expires_at > now()"
        for email, role in await self._db.rows(query, (digest(token.strip()),)):
            return email, Role(role)
        raise NotFound(NO_SUCH_INVITATION)

    async def join(self, token: str, password: str, address: str) -> Session:
        async def place(conn: Connection) -> tuple[UUID, Access]:
            query = "DELETE FROM invitations WHERE digest = %s RETURNING account, role, workspaces"
            for account, role, chosen in await rows(conn, query, (digest(token.strip()),)):
                return account, Access.stored(role, chosen)
            raise NotFound(NO_SUCH_INVITATION)

        email, _ = await self.invited(token)
        return await self._admit(email, password, address, place)

    async def _admit(
        self, email: str, password: str, address: str, place: Callable[[Connection], Awaitable[tuple[UUID, Access]]]
    ) -> Session:
        async with self._db.connection() as conn:
            await throttle.attempt(conn, email, address)
        password_hash = await hash_password(password)

        async def create(conn: Connection) -> str:
            account, access = await place(conn)
            made = await rows(
                conn,
                """INSERT INTO people (id, account, email, password_hash, role, workspaces)
                VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING id""",
                (uuid4(), account, email, password_hash, *access.columns),
            )
            if not made:
                raise AlreadyExists("email: it already has an account.")
            return await _start_session(conn, made[0][0])

        return await self.session(await self._db.transact(create))

    async def sign_in(self, email: str, password: str, address: str) -> Session:
        wrong = Unauthenticated("The email or the password is wrong.")
        return await self.session(await self._with_password(canonical(email), password, address, wrong, _start_session))

    async def change_password(self, session: Session, current: str, new: str, address: str) -> None:
        """Their other sessions end."""
        password_hash = await hash_password(new)

        async def change(conn: Connection, person: UUID) -> str:
            await conn.execute("UPDATE people SET password_hash = %s WHERE id = %s", (password_hash, person))
            query = "DELETE FROM sessions WHERE person = %s AND digest <> %s"
            await conn.execute(query, (person, digest(session.secret)))
            return session.secret

        await self._with_password(session.email, current, address, Forbidden("current_password: it is wrong."), change)

    async def _with_password(
        self,
        email: str,
        password: str,
        address: str,
        wrong: Exception,
        then: Callable[[Connection, UUID], Awaitable[str]],
    ) -> str:
        async with self._db.connection() as conn:
            await throttle.attempt(conn, email, address)
            found = await rows(conn, "SELECT id, password_hash FROM people WHERE email = %s", (email,))
        person, stored = found[0] if found else (None, None)
        if not await password_matches(stored, password):
            raise wrong

        async def proceed(conn: Connection) -> str:
            # The password may have been reset while it was being checked.
            query = "SELECT id FROM people WHERE id = %s AND password_hash = %s FOR NO KEY UPDATE"
            if not (unchanged := await rows(conn, query, (person, stored))):
                raise wrong
            await throttle.forgive(conn, email, address)
            return await then(conn, unchanged[0][0])

        return await self._db.transact(proceed)

    async def sign_out(self, session: Session) -> None:
        async with self._db.connection() as conn:
            await conn.execute("DELETE FROM sessions WHERE digest = %s", (digest(session.secret),))

    async def session(self, secret: str | None) -> Session:
        if not secret:
            raise Unauthenticated("Sign in first.")
        found = await self._db.rows(
            """SELECT p.id, p.account, p.email, p.role, p.workspaces, ARRAY(
                SELECT id FROM workspaces WHERE account = p.account AND (p.workspaces IS NULL OR id = ANY(p.workspaces))
                ORDER BY created_at, id)
            FROM sessions s JOIN people p ON p.id = s.person WHERE s.digest = %s AND s.expires_at > now()""",
            (digest(secret),),
        )
        if not found:
            raise Unauthenticated("The session has ended. Sign in again.")
        person, account, email, role, chosen, spanned = found[0]
        return Session(secret, person, account, email, Access.stored(role, chosen), tuple(spanned))

    async def awaits_setup(self) -> bool:
        return bool(await self._db.rows(f"SELECT FROM {UNCLAIMED}"))


async def _start_session(conn: Connection, person: UUID) -> str:
    secret = secrets.token_urlsafe(32)
    await conn.execute("DELETE FROM sessions WHERE person = %s AND expires_at <= now()", (person,))
    await conn.execute("INSERT INTO sessions VALUES (%s, %s, now() + %s)", (digest(secret), person, SESSION_LIFETIME))
    return secret


async def _new_account(conn: Connection) -> UUID:
    await conn.execute("INSERT INTO accounts (id) VALUES (%s)", (account := uuid4(),))
    await workspaces.create(conn, account, workspaces.DEFAULT_NAME)
    return account


async def _claim_default(conn: Connection, token: str) -> UUID:
    await conn.execute("SELECT FROM accounts WHERE is_default FOR NO KEY UPDATE")
    query = f"SELECT id FROM {UNCLAIMED} AND EXISTS (SELECT FROM setup_tokens WHERE digest = %s)"
    if not (found := await rows(conn, query, (digest(token.strip()),))):
        raise Forbidden("setup_token: it is wrong, or the account has been claimed already.")
    await conn.execute("DELETE FROM setup_tokens")
    account: UUID = found[0][0]
    return account


async def issue_setup_token(conn: Connection) -> str | None:
    """A new token that claims the default account, unless it is claimed. Earlier ones stay good until then."""
    token = f"setup_{secrets.token_hex(16)}"
    query = f"INSERT INTO setup_tokens SELECT %s FROM {UNCLAIMED} RETURNING digest"
    return token if await rows(conn, query, (digest(token),)) else None


async def reset_password(db: Database, email: str | None, password: str) -> str:
    """Set the password of a person, or of the default account's first owner, and end their sessions."""
    password_hash = await hash_password(password)

    async def reset(conn: Connection) -> str:
        found = await rows(
            conn,
            """UPDATE people SET password_hash = %s WHERE email = coalesce(%s, (
                SELECT email FROM people WHERE role = 'owner' AND account = (SELECT id FROM accounts WHERE is_default)
                ORDER BY created_at LIMIT 1)) RETURNING id, email""",
            (password_hash, None if email is None else canonical(email)),
        )
        if not found:
            raise NotFound(
                "Nobody has claimed the default account yet. Sign up with the token that `memfold serve` prints."
                if email is None
                else "No account has that email."
            )
        person, its_email = found[0]
        await conn.execute("DELETE FROM sessions WHERE person = %s", (person,))
        await throttle.forgive(conn, its_email)
        return str(its_email)

    return await db.transact(reset)
