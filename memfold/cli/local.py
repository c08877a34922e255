"""Commands that work on the database itself, whether or not `serve` is running."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from events.domain.access import Caller
from events.domain.model import Actor
from events.errors import NotFound

if TYPE_CHECKING:
    from memfold.settings import Settings
    from memfold.wiring import Core

T = TypeVar("T")


def existing_settings(data_dir: Path | None) -> "Settings":
    from memfold.settings import load_settings

    settings = load_settings(data_dir)
    if not settings.database_url and not settings.folder.run.is_dir():
        raise NotFound(
            f"There is no memfold data in {settings.folder.path}. Run `memfold serve` first, or pass --data-dir."
        )
    return settings


def run_locally(data_dir: Path | None, work: Callable[["Core"], Awaitable[T]]) -> T:
    from memfold.wiring import run_with_core

    return run_with_core(existing_settings(data_dir), work)


async def local_caller(core: "Core", workspace: str) -> Caller:
    """Whoever can run commands on the server has a person's rights in any workspace."""
    from events.identity import workspaces

    async with core.log.db.connection() as conn:
        found = await workspaces.find(conn, workspace)
    return Caller(account=found.account, workspaces=(found.id,), actor=Actor("person:local"), is_person=True)
