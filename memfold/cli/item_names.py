"""How an item and a time are written on the command line."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypedDict

import typer

ID = re.compile(r"[0-9]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
AHEAD_HELP = "When it is deleted, such as '2027-05-08 14:30', or 3d for in 3 days."
AGO = re.compile(r"([0-9]{1,6}) ?(s|m|h|d|w|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?")
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
YEARS = range(2002, 2286)  # those that the API's times of 13 digits can tell

ITEM_HELP = "A memory file's name, a /path, or an id."
ItemArgument = Annotated[str, typer.Argument(help=ITEM_HELP, show_default=False)]
AllPartitionsOption = Annotated[bool, typer.Option("--all-partitions", help="The subject in every partition.")]
VersionOption = Annotated[int | None, typer.Option("--version", "-v", min=1, metavar="N", help="A version.")]


class Named(TypedDict, total=False):
    file: str
    id: str


def named(item: str | None) -> Named:
    """The client's arguments for an item. `./` marks a name that looks like an id."""
    if item is None:
        return {}
    return {"id": item} if ID.fullmatch(item) else {"file": item.removeprefix("./")}


def parse_time(text: str, ahead: bool = False) -> datetime:
    """A time with no zone is local. A span such as `2h` lies in the past, or else `ahead`."""
    text = text.strip()
    if ago := AGO.fullmatch(text):
        span = timedelta(seconds=int(ago[1]) * SECONDS[ago[2][0]])
        return _in_range(text, datetime.now(UTC) - EPOCH + (span if ahead and not text.endswith("ago") else -span))
    if re.fullmatch("[0-9]{13}", text):
        return _in_range(text, timedelta(milliseconds=int(text)))
    try:
        time = datetime.fromisoformat(text)
        return _in_range(text, (time if time.tzinfo else time.astimezone()) - EPOCH)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            f"{text!r} is not a time. Write it as '2026-05-08 14:30', 2026-05-08T12:30:00Z, 90m, 2h or 3d."
        ) from None


def time_ahead(text: str) -> datetime:
    return parse_time(text, ahead=True)


def _in_range(text: str, since_epoch: timedelta) -> datetime:
    first, last = (datetime(year, 1, 1, tzinfo=UTC) - EPOCH for year in (YEARS.start, YEARS.stop))
    if not first <= since_epoch < last:
        raise typer.BadParameter(f"{text!r} is not in the years {YEARS[0]} to {YEARS[-1]}.")
    return EPOCH + since_epoch


def time_option(name: str, help: str) -> Any:
    return typer.Option(name, parser=parse_time, metavar="TIME", help=help)


AtOption = Annotated[datetime | None, time_option("--at", "A time, such as '2026-05-08 14:30', or 2h for 2 hours ago.")]
