"""Install conda packages: `installer.py CHANNEL PREFIX DOWNLOADS PACKAGE...`.

This is a process of its own because py-rattler can abort the interpreter as it exits.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(channel: str, prefix: Path, downloads: Path, packages: list[str]) -> None:
    client = rattler.Client([rattler.networking.RetryMiddleware()], timeout=600)
    records = await rattler.solve(
        [channel],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", client=client, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]))
    except Exception as error:  # rattler's errors share no base class
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
