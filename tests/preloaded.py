"""What every forked process has imported at birth.

Not `memfold.cli`, which looks at its terminal when imported, nor the models' libraries, which read their settings then.
"""

import gc
from importlib import import_module

from api.app import ROUTER_MODULES

LIBRARIES = ("rich.progress", "typer", "uvicorn")

for module in (*ROUTER_MODULES, "memfold.processes", "memfold_client", "workers.process", *LIBRARIES):
    import_module(module)
gc.freeze()
