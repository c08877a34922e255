"""Options that many commands take."""

from pathlib import Path
from typing import Annotated

import typer

DataDirOption = Annotated[
    Path | None,
    typer.Option("--data-dir", help="The data folder. Default: MEMFOLD_DATA_DIR, or the user's data folder."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
WorkspaceOption = Annotated[
    str, typer.Option("--workspace", help="A workspace's id, or its name in the default account.")
]
