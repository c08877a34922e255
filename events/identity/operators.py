"""Who may act on the whole installation."""

from events.domain.access import Caller, Verb
from events.errors import Forbidden
from events.store.database import Database


async def require_operator(db: Database, caller: Caller) -> None:
    """The default account is that of whoever set the server up. Anyone may be able to sign up for another."""
    caller.require(Verb.ADMIN)
    unbound = caller.subject is None and caller.partition is None and caller.member_of is None
    if not (unbound and await db.rows("SELECT FROM accounts WHERE id = %s AND is_default", (caller.account,))):
        raise Forbidden(
            "This concerns every workspace, so it takes a key of the default account "
            "that is not limited to a subject or a partition."
        )
