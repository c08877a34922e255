"""memfold with no express route, so that FastAPI answers every request."""

from importlib import import_module

from api import app, express
from memfold import cli

for module in app.ROUTER_MODULES:
    import_module(module)
express.MARKED.clear()
cli.main()
