"""`./run` leaves out sentence-transformers, and the PyTorch under it, until a model needs them."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from events.errors import Unavailable
from projections.search.loading import downloading


def is_light() -> bool:
    return Path(sys.prefix, ".light").exists()


def driver_lists_a_gpu() -> bool:
    """As well as can be told without PyTorch."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (program := shutil.which("nvidia-smi")):
        return False
    listed = subprocess.run([program, "-L"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return listed.returncode == 0 and listed.stdout.startswith(b"GPU")


def complete() -> None:
    """Have `./run` add them, if they are left out. Processes that ask at once wait for one install."""
    if is_light():
        downloading()
        run = Path(sys.prefix).parent / "run"
        if subprocess.run([run, "--install-all"], stdin=subprocess.DEVNULL, check=False).returncode:
            raise Unavailable(f"sentence-transformers could not be installed. `{run} --install-all` shows why.")
    importlib.invalidate_caches()  # another process may have added them
