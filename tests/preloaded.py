"""What every forked process has imported at birth. Not `memfold.cli`, which looks at its terminal when imported."""

import gc
import os
from importlib import import_module

from api.app import ROUTER_MODULES

modules = [*ROUTER_MODULES, "memfold.processes", "memfold_client", "workers.process", "typer", "uvicorn"]
if "PYTEST_XDIST_WORKER" in os.environ:  # it pays in a run of many tests, and would hold up a run of one
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")  # as memfold does, before it
    modules.append("sentence_transformers")

gc.disable()
for module in modules:
    import_module(module)
gc.freeze()
gc.enable()
