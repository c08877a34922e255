"""The style sheets, the script and the icon."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Response

from events.errors import NotFound

TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FILES = {path.name: path for path in (Path(__file__).parent / "static").iterdir() if path.suffix in TYPES}
CONTENTS = {name: path.read_bytes() for name, path in FILES.items()}
DIGESTS = {name: hashlib.sha256(content).hexdigest()[:12] for name, content in CONTENTS.items()}

router = APIRouter()


def address(name: str) -> str:
    """It changes with the content, so a browser may keep what it has fetched."""
    return f"/static/{name}?v={DIGESTS[name]}"


@router.get("/static/{name}")
async def asset(name: str, v: str = "") -> Response:
    if name not in FILES:
        raise NotFound("There is no such file.")
    caching = "public, max-age=31536000, immutable" if v == DIGESTS[name] else "no-cache"
    return Response(CONTENTS[name], headers={"Cache-Control": caching}, media_type=TYPES[FILES[name].suffix])
