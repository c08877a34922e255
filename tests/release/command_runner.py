"""Runs `memfold` command lines in one process, which spares each its imports. JSON in, JSON out."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

from memfold.cli import main


def run(arguments):
    sys.argv = ["memfold", *arguments]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True) for _ in range(2))
    status = 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as ended:
            status = ended.code or 0
    return {"status": status, "out": out.buffer.getvalue().decode(), "err": err.buffer.getvalue().decode()}


if __name__ == "__main__":
    print(json.dumps([run(arguments) for arguments in json.load(sys.stdin)]))
