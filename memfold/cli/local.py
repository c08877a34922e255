"""Commands that work on the database itself, whether or not `serve` is running."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from events.access import Caller
from events.errors import NotFound
from events.model import Actor

if TYPE_CHECKING:
    from memfold.wiring import Core

T = TypeVar("T")


def run_locally(data_dir: Path | None, work: Callable[["Core"], Awaitable[T]]) -> T:
    from memfold.settings import load_settings
    from memfold.wiring import run_with_core

    settings = load_settings(data_dir)
    if not settings.database_url and not settings.folder.run.is_dir():
        raise NotFound(
            f"There is no memfold data in {settings.folder.path}. Run `memfold serve` first, or pass --data-dir."
        )
    return run_with_core(settings, work)


async def local_caller(core: "Core", workspace: str) -> Caller:
    """Whoever can run commands on the server has a person's rights in any workspace."""
    from events.identity import workspaces

    async with core.log.db.connection() as conn:
        found = await workspaces.find(conn, workspace)
    return Caller(account=found.account, workspaces=(found.id,), actor=Actor("person:local"), is_person=True)
