"""People: signing up, in and out, and who a session's cookie stands for."""

import hmac
import re
import secrets
import unicodedata
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID, uuid4

from events.domain.access import Caller
from events.domain.model import Actor
from events.errors import AlreadyExists, CsrfFailed, Forbidden, Invalid, NotFound, Unauthenticated
from events.identity import throttle, workspaces
from events.identity.credentials import digest, hash_password, password_matches
from events.store.database import Connection, Database, rows

SESSION_LIFETIME = timedelta(days=14)
MAX_EMAIL_CHARACTERS = 254
EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


@dataclass(frozen=True)
class Session:
    secret: str = field(repr=False)  # the cookie's value
    account: UUID
    email: str
    workspaces: tuple[UUID, ...]

    @property
    def csrf_token(self) -> str:
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    def check_csrf(self, token: str | None) -> None:
        if not hmac.compare_digest((token or "").encode(), self.csrf_token.encode()):
            raise CsrfFailed("The CSRF token is missing, or is not this session's.")

    def caller(self, workspace: str | None = None) -> Caller:
        """The person, in the workspace with that id or else in all of the account's."""
        chosen = tuple(each for each in self.workspaces if workspace is None or str(each) == workspace.lower())
        if not chosen:
            raise NotFound("The account has no workspace with that id.")
        return Caller(account=self.account, workspaces=chosen, actor=Actor(f"person:{self.email}"), is_person=True)


def _canonical(email: str) -> str:
    return unicodedata.normalize("NFC", email).strip().lower()


class Accounts:
    """`address` is where a request came from, for the throttle."""

    def __init__(self, db: Database, *, open_signup: bool) -> None:
        self._db = db
        self.open_signup = open_signup

    async def sign_up(self, email: str, password: str, setup_token: str | None, address: str) -> Session:
        """Claim the default account with a set-up token or, without one, make a new account."""
        email = _canonical(email)
        if len(email) > MAX_EMAIL_CHARACTERS or not (EMAIL.fullmatch(email) and email.isprintable()):
            raise Invalid("email: it is not an email address.")
        if setup_token is None and not self.open_signup:
            raise Forbidden("Sign-up is closed on this server. It takes the set-up token that the server prints.")
        async with self._db.connection() as conn:
            await throttle.attempt(conn, email, address)
        password_hash = await hash_password(password)

        async def create(conn: Connection) -> str:
            account = await (_new_account(conn) if setup_token is None else _claim_default(conn, setup_token))
            if await rows(conn, "SELECT FROM accounts WHERE email = %s", (email,)):
                raise AlreadyExists("email: it already has an account.")
            await conn.execute(
                "UPDATE accounts SET email = %s, password_hash = %s WHERE id = %s", (email, password_hash, account)
            )
            return await _start_session(conn, account)

        return await self.session(await self._db.transact(create))

    async def sign_in(self, email: str, password: str, address: str) -> Session:
        email = _canonical(email)
        async with self._db.connection() as conn:
            await throttle.attempt(conn, email, address)
            found = await rows(conn, "SELECT id, password_hash FROM accounts WHERE email = %s", (email,))
        account, stored = found[0] if found else (None, None)
        wrong = Unauthenticated("The email or the password is wrong.")
        if not await password_matches(stored, password):
            raise wrong

        async def start(conn: Connection) -> str:
            # The password may have been reset while it was being checked.
            query = "SELECT id FROM accounts WHERE id = %s AND password_hash = %s FOR SHARE"
            if not (unchanged := await rows(conn, query, (account, stored))):
                raise wrong
            await throttle.forgive(conn, email, address)
            return await _start_session(conn, unchanged[0][0])

        return await self.session(await self._db.transact(start))

    async def sign_out(self, session: Session) -> None:
        async with self._db.connection() as conn:
            await conn.execute("DELETE FROM sessions WHERE digest = %s", (digest(session.secret),))

    async def session(self, secret: str | None) -> Session:
        if not secret:
            raise Unauthenticated("Sign in first.")
        found = await self._db.rows(
            """SELECT a.id, a.email, ARRAY(SELECT id FROM workspaces WHERE account = a.id ORDER BY created_at, id)
            FROM sessions s JOIN accounts a ON a.id = s.account WHERE s.digest = %s AND s.expires_at > now()""",
            (digest(secret),),
        )
        if not found:
            raise Unauthenticated("The session has ended. Sign in again.")
        account, email, spanned = found[0]
        return Session(secret, account, email, tuple(spanned))

    async def awaits_setup(self) -> bool:
        return bool(await self._db.rows("SELECT FROM accounts WHERE is_default AND email IS NULL"))


async def _start_session(conn: Connection, account: UUID) -> str:
    secret = secrets.token_urlsafe(32)
    await conn.execute("DELETE FROM sessions WHERE account = %s AND expires_at <= now()", (account,))
    await conn.execute("INSERT INTO sessions VALUES (%s, %s, now() + %s)", (digest(secret), account, SESSION_LIFETIME))
    return secret


async def _new_account(conn: Connection) -> UUID:
    await conn.execute("INSERT INTO accounts (id) VALUES (%s)", (account := uuid4(),))
    await workspaces.create(conn, account, workspaces.DEFAULT_NAME)
    return account


async def _claim_default(conn: Connection, token: str) -> UUID:
    found = await rows(
        conn,
        """SELECT id FROM accounts WHERE is_default AND email IS NULL
        AND EXISTS (SELECT FROM setup_tokens WHERE digest = %s) FOR NO KEY UPDATE""",
        (digest(token.strip()),),
    )
    if not found:
        raise Forbidden("setup_token: it is wrong, or the account has been claimed already.")
    await conn.execute("DELETE FROM setup_tokens")
    account: UUID = found[0][0]
    return account


async def issue_setup_token(conn: Connection) -> str | None:
    """A new token that claims the default account, unless it is claimed. Earlier ones stay good until then."""
    token = f"setup_{secrets.token_hex(16)}"
    query = "INSERT INTO setup_tokens SELECT %s FROM accounts WHERE is_default AND email IS NULL RETURNING digest"
    return token if await rows(conn, query, (digest(token),)) else None


async def reset_password(db: Database, email: str | None, password: str) -> str:
    """Set the password of an account, or of the default one, and end its sessions. Returns its email."""
    password_hash = await hash_password(password)

    async def reset(conn: Connection) -> str:
        found = await rows(
            conn,
            """UPDATE accounts SET password_hash = %s
            WHERE email = coalesce(%s, (SELECT email FROM accounts WHERE is_default)) RETURNING id, email""",
            (password_hash, None if email is None else _canonical(email)),
        )
        if not found:
            raise NotFound(
                "Nobody has claimed the default account yet. Sign up with the token that `memfold serve` prints."
                if email is None
                else "No account has that email."
            )
        account, its_email = found[0]
        await conn.execute("DELETE FROM sessions WHERE account = %s", (account,))
        await throttle.forgive(conn, its_email)
        return str(its_email)

    return await db.transact(reset)
