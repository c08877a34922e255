"""The command line of `memfold-sync`, which `memfold sync` shares."""

import argparse
import io
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from memfold_client import MemfoldError, Memory

NEEDED = ("pathspec", "rich")


def new_parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description="Keep a folder and a subject's path files in step, both ways.",
        epilog="The exit status is 1 if there was a conflict, or a file was skipped.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR")
    add("--entity", required=True, metavar="ID", help="the user, customer or project that the files belong to")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--watch", action="store_true", help="go on until Ctrl-C")
    mode.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
    add("--hidden", action="append", default=[], metavar="NAME", help="also sync hidden ones of this name: .claude")
    add("--ignore", action="append", default=[], metavar="PATTERN", help="leave out, as a line of .gitignore would")
    add(
        "--missing",
        choices=("delete", "fetch"),
        help="delete on the server what the folder has lost, however much it is, or fetch it again",
    )
    add("--upload-erased", action="store_true", help="upload files again that were erased on the server")
    add("--url", help="the server (default: MEMFOLD_URL)")
    return parser


def run(memory: Memory, options: argparse.Namespace) -> int:
    """Returns the exit status."""
    from memfold_client.sync.folder import Folder
    from memfold_client.sync.record import Record
    from memfold_client.sync.report import Report, inert
    from memfold_client.sync.rounds import Sync

    report, folder = Report(), Folder(options.folder, options.hidden, options.ignore)
    try:
        folder.glance()  # a missing folder or a bad pattern is refused before anything is made
        with closing(Record(folder.own, options.entity, create=not options.dry_run)) as record:
            sync = Sync(memory, folder, record, report, options.missing, options.upload_erased)
            if options.watch:
                report.note(f"Watching {folder.root}. Ctrl-C stops.", "dim")
                sync.watch()
            (sync.preview if options.dry_run else sync.once)()
    except (OSError, sqlite3.Error) as error:
        raise MemfoldError(f"The sync of {inert(folder.root)} has stopped: {error}") from None
    except KeyboardInterrupt:
        return 0 if options.watch else 130
    if options.dry_run:
        report.note("This was a dry run: nothing was changed.", "dim")
    elif report.counts:
        report.say(", ".join(f"{count} {words}" for words, count in report.counts.items()) + ".")
    else:
        report.say("Nothing to send or fetch.")
    return 0 if report.is_clean else 1


def main(arguments: Sequence[str] | None = None) -> int:
    options = new_parser("memfold-sync").parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a name's letters
    try:
        with Memory(options.entity, url=options.url) as memory:
            return run(memory, options)
    except MemfoldError as error:
        problem = str(error)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in NEEDED:
            raise
        problem = "It needs the client's `sync` extra. From a checkout of memfold: pip install './client[sync]'"
    print(f"memfold-sync: {problem}", file=sys.stderr)
    return 1
