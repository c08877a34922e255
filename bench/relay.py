"""An OpenAI-compatible server on loopback whose answers come from files, to measure with a model that has no API.

python bench/relay.py serve FOLDER PORT     write each request to FOLDER, and wait for its reply there
python bench/relay.py next FOLDER           print some requests that nobody has taken yet
python bench/relay.py reply FOLDER NAME     read the reply to one from standard input

A request is named by its digest, so one that is sent again gets the same reply. `next` ends once FOLDER has a file
named `finished`.
"""

import hashlib
import json
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from pathlib import Path

POLL_SECONDS = 0.3
WAIT_SECONDS = 240
TAKEN_SECONDS = 420  # then a request is offered again
AT_ONCE = 2


def write(path: Path, text: str) -> None:
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.rename(path)


def serve(folder: Path, port: str) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages = json.dumps(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
            name = hashlib.sha256(messages.encode()).hexdigest()[:8]
            write(folder / f"{name}.request", messages)
            while not (reply := folder / f"{name}.reply").exists():
                time.sleep(POLL_SECONDS)
            body = json.dumps({"choices": [{"message": {"content": reply.read_text(encoding="utf-8")}}]}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    folder.mkdir(parents=True, exist_ok=True)
    ThreadingHTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


def take(folder: Path) -> list[Path]:
    taken: list[Path] = []
    for request in sorted(folder.glob("*.request"), key=lambda path: path.stat().st_mtime):
        mark = request.with_suffix(".taken")
        if len(taken) < AT_ONCE and not request.with_suffix(".reply").exists():
            if mark.exists() and mark.stat().st_mtime < time.time() - TAKEN_SECONDS:
                mark.unlink(missing_ok=True)
            with suppress(FileExistsError):
                mark.touch(exist_ok=False)
                taken.append(request)
    return taken


def show_next(folder: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not (taken := take(folder)):
        if (folder / "finished").exists() or time.monotonic() > deadline:
            print("FINISHED" if (folder / "finished").exists() else "Nothing yet. Ask again.")
            return
        time.sleep(POLL_SECONDS)
    requests = [(path.stem, *json.loads(path.read_bytes())) for path in taken]
    for instructions, alike in groupby(requests, key=lambda request: request[1]["content"]):
        print(f"=== SYSTEM MESSAGE ===\n{instructions}")
        for name, _, data in alike:
            print(f"=== USER MESSAGE of request {name} ===\n{data['content']}\n")


def reply(folder: Path, name: str) -> None:
    if not (folder / f"{name}.request").exists():
        sys.exit(f"There is no request {name}.")
    write(folder / f"{name}.reply", sys.stdin.read())


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("serve", "next", "reply"):
        sys.exit(__doc__)
    {"serve": serve, "next": show_next, "reply": reply}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
