"""Which API a request belongs to, and so whose envelope its errors take."""

from api.errors import Render
from api.memory_files import errors as memory_files
from api.v2 import envelope as v2


def renderer(method: str, path: str) -> Render:
    return memory_files.render if path.startswith("/v1/") else v2.render
