"""`memfold`, noting in `scans.txt` in the data folder on which thread each large file is scanned or compared."""

import os
import sys
import threading
from pathlib import Path

COMMAND = [sys.executable, "-P", __file__]


def main():
    from events.commands import file_reads
    from events.domain.files.model import LARGE_BYTES
    from events.text.markdown import headings
    from memfold import cli

    def watch(module, name):
        real = getattr(module, name)

        def watched(content, *rest):
            if len(content) > LARGE_BYTES:
                where = "event-loop" if threading.current_thread() is threading.main_thread() else "thread"
                with Path(os.environ["MEMFOLD_DATA_DIR"], "scans.txt").open("a") as record:
                    record.write(f"{name} {where}\n")
            return real(content, *rest)

        setattr(module, name, watched)

    watch(headings, "body_start")  # every scan for headings begins with it
    watch(file_reads, "unified_diff")
    cli.main()


if __name__ == "__main__":
    main()
