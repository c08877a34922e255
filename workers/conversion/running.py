"""Converting a document's upload in a process of its own, under limits of time and memory."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress
from functools import partial

from events.commands import uploads
from events.domain.files.document_rules import decide_conversion, decide_refusal
from events.domain.files.model import File
from events.domain.files.originals import Original
from events.errors import Busy, MemfoldError, NotText
from events.store.head import Head
from events.store.log import Log
from events.store.turns import Turns, acting_for
from workers.conversion import formats

SECONDS = 60
MEMORY_BYTES = 2**30
CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGTRAP, signal.SIGILL, signal.SIGBUS)

_requests = Turns(2)


async def text_of(content_type: str, data: bytes, *, seconds: int = SECONDS, memory_bytes: int = MEMORY_BYTES) -> bytes:
    command = [sys.executable, "-P", "-m", formats.__name__, content_type, str(seconds + 1), str(memory_bytes)]
    # It parses what strangers send, so it is not given the server's settings.
    env = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")}
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)
    try:
        printed, _ = await asyncio.wait_for(process.communicate(data), seconds)
    except TimeoutError:
        raise NotText(f"The file took more than {seconds} s to convert. Split it into parts.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    memory = f"more than {memory_bytes // 2**20} MiB of memory"
    match process.returncode:
        case 0:
            return printed
        case formats.REFUSED:
            raise NotText(printed.decode())
        case formats.OUT_OF_MEMORY:
            raise NotText(f"The file needs {memory} to convert. Split it into parts.")
        case int(status) if -status in CRASHES:
            raise NotText(f"The converter crashed on the file, which is broken or needs {memory}.")
    raise MemfoldError(f"The converter ended with status {process.returncode}.")  # not the file's fault: try again


async def text_for_request(content_type: str, data: bytes) -> bytes:
    """In an API process, whose callers take turns for the few conversions that it runs."""
    party = acting_for.get()
    try:
        await _requests.take(party, SECONDS)
    except TimeoutError:
        raise Busy("Other files are being converted. Nothing was written; try again.") from None
    try:
        return await text_of(content_type, data)
    finally:
        _requests.give_back(party)


async def convert(log: Log, head: Head[File]) -> None:
    waiting = head.state.upload
    assert waiting is not None
    upload = await uploads.read(log, head, Original.named_in(waiting))
    try:
        decide = partial(decide_conversion, text=await text_of(waiting["content_type"], upload.data))
    except NotText as error:
        decide = partial(decide_refusal, reason=error.message)
    await uploads.settle(log, head, upload.sender, decide)
