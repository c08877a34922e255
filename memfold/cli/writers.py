"""The options that pick one writer's events, for `undo`, `log` and `tail`."""

from datetime import datetime
from typing import Annotated

import typer

from memfold.cli.item_names import time_option

KeyOption = Annotated[str | None, typer.Option("--key", metavar="KEY_ID", help="What this key wrote.")]
PrincipalOption = Annotated[str | None, typer.Option("--principal", help="What this principal wrote.")]
SessionOption = Annotated[str | None, typer.Option("--session", help="What was learned from this session's messages.")]
TaskOption = Annotated[str | None, typer.Option("--task", metavar="TASK_ID", help="What this one write did.")]
SinceOption = Annotated[datetime | None, time_option("--since", "From this time on, such as 2h for 2 hours ago.")]
UntilOption = Annotated[datetime | None, time_option("--until", "Up to this time.")]
