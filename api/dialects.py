"""Which API a request belongs to, and so whose envelope its errors take."""

from api.dashboard import errors as dashboard
from api.errors import Render
from api.mem0 import errors as mem0
from api.memory_files import errors as memory_files
from api.path_files import errors as path_files
from api.v2 import envelope as v2


def renderer(method: str, path: str) -> Render:
    if mem0.owns(path):
        return mem0.render
    if not path.startswith("/v1/"):
        return dashboard.render if dashboard.owns(path) else v2.render
    return path_files.render if path_files.owns(method, path) else memory_files.renderer(path)
