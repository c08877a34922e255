"""Searching one line in a process of its own, which unlike a thread can be stopped at a deadline."""

import json
import math
import signal
import subprocess
import sys

from events.text.markdown.grep import Pattern


def search_apart(pattern: Pattern, line: bytes, seconds: float) -> bool | None:
    asked = json.dumps([seconds, *pattern]).encode() + b"\n" + line
    try:
        command = [sys.executable, "-P", "-m", __name__]
        return subprocess.run(command, input=asked, stdout=subprocess.PIPE, timeout=seconds, check=True).stdout == b"1"
    except subprocess.TimeoutExpired:
        return None


if __name__ == "__main__":
    seconds, *pattern = json.loads(sys.stdin.buffer.readline())
    signal.alarm(math.ceil(seconds) + 1)  # in case the server is killed meanwhile
    sys.stdout.write("1" if Pattern(*pattern).compiled().search(sys.stdin.buffer.read()) else "0")
