"""Commands that go through a running server, on the Python client."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from events.errors import MemfoldError, Unauthenticated, Unavailable
from memfold.datadir import DataDir, default_data_dir

if TYPE_CHECKING:
    from memfold_client import Memory

UrlOption = Annotated[
    str | None,
    typer.Option("--url", help="The server. Default: MEMFOLD_URL, or the one running on the data folder."),
]
EntityOption = Annotated[str | None, typer.Option("--entity", help="The user or customer, such as company:acme.")]
AgentOption = Annotated[str | None, typer.Option("--agent", help="An agent, in place of --entity.")]
PartitionOption = Annotated[str | None, typer.Option("--partition", help="Default: the key's own.")]


@contextmanager
def connect(
    data_dir: Path | None,
    url: str | None,
    entity: str | None = None,
    agent: str | None = None,
    partition: str | None = None,
) -> Iterator["Memory"]:
    """A client whose errors end the command with a plain message."""
    import memfold_client

    url, key = locate(data_dir, url)
    try:
        with memfold_client.Memory(entity, agent=agent, partition=partition, url=url, api_key=key) as memory:
            yield memory
    except memfold_client.TlsError as error:
        raise Unavailable(str(error)) from None
    except memfold_client.UnreachableError as error:
        raise Unavailable(f"No server is running at {url} ({error.__cause__}).") from None
    except memfold_client.MemfoldError as error:
        raise MemfoldError(str(error)) from None


def locate(data_dir: Path | None, url: str | None) -> tuple[str, str]:
    """The server's URL, and the key to use."""
    named_folder = data_dir or os.environ.get("MEMFOLD_DATA_DIR")
    folder = DataDir(Path(named_folder or default_data_dir()))
    url = url or os.environ.get("MEMFOLD_URL") or folder.server_url()
    if not url:
        raise Unavailable(
            f"No server is running on {folder.path}. Start one with `memfold serve`, or pass --data-dir or --url."
        )
    if key := os.environ.get("MEMFOLD_API_KEY"):
        return url, key
    if not named_folder and url.rstrip("/") != folder.server_url():  # its admin key is not for other servers to see
        raise Unauthenticated(f"Set MEMFOLD_API_KEY to a key of the server at {url}, or pass its --data-dir.")
    return url, _admin_key(folder)


def _admin_key(folder: DataDir) -> str:
    try:
        return folder.admin_key.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Unauthenticated(
            f"Cannot read {folder.admin_key}: {error.strerror}. Set MEMFOLD_API_KEY, or pass --data-dir."
        ) from None
