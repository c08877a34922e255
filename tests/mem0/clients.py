"""mem0's own clients, installed in memfold's cache on first use. They are only ever pointed at loopback.

python -m tests.mem0.clients      installs them
"""

import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from blake3 import blake3
from filelock import FileLock

from memfold.embedded.binaries import cache_dir

# The dev extra has what it imports. It cannot be there itself: it asks for an older protobuf than memfold pins.
PYPI = "mem0ai==2.2.1"
NPM = Path(__file__).with_name("npm")


def _installed(name, install):
    folder = cache_dir() / "mem0-clients" / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "install.lock"):
        if not (folder / ".installed").exists():
            install(folder)
            (folder / ".installed").touch()
    return folder


def python_folder():
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", PYPI, "--target"]
    return _installed(PYPI.replace("==", "-"), lambda folder: subprocess.run([*pip, folder], check=True))


def npm_folder():
    def install(folder):
        shutil.copytree(NPM, folder, dirs_exist_ok=True)
        # Its peers are the stores and models of self-run mem0, which the client never loads.
        options = ["--legacy-peer-deps", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(["npm", "ci", *options], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    return _installed(f"npm-{blake3((NPM / 'package-lock.json').read_bytes()).hexdigest(6)}", install)


def offline(folder):
    """The variables that keep the clients from reporting home, and from writing to the home folder."""
    return {"MEM0_TELEMETRY": "false", "MEM0_DIR": str(folder), "OPENAI_AGENTS_DISABLE_TRACING": "1"}


def python_package(folder):
    os.environ.update(offline(folder))
    sys.path.append(str(python_folder()))
    return import_module("mem0")


if __name__ == "__main__":
    print(python_folder(), npm_folder(), sep="\n")
