"""Loading what the rules judge new text by."""

from collections.abc import Iterable

from events.domain.model import Kind, Place
from events.domain.review import Scrutiny
from events.identity import workspaces
from events.store import rejections
from events.store.transaction import Transaction


async def scrutiny_of(tx: Transaction, kind: Kind, place: Place, texts: Iterable[str]) -> Scrutiny:
    policy = await workspaces.policy(tx.conn, tx.workspace)
    return Scrutiny(policy, await rejections.among(tx.conn, tx.workspace, kind, place, texts))
