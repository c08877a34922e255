"""Conditional and negotiated requests, as both file APIs take them."""

import re

from fastapi import Request

from events.domain.files.rules import Precondition
from events.errors import Invalid

STRONG_TAG = re.compile(r'"(\d{1,15})"', re.ASCII)
IDEMPOTENCY_KEY = re.compile(r"[ -~]{1,256}")
REPLAYED = "Idempotent-Replayed"


def etag(version: int) -> dict[str, str]:
    return {"ETag": f'"{version}"'}


def precondition(request: Request) -> Precondition:
    match, none_match = (", ".join(request.headers.getlist(name)).strip() for name in ("if-match", "if-none-match"))
    if "if-match" in request.headers and "if-none-match" in request.headers:
        raise Invalid("If-Match and If-None-Match cannot be sent together.")
    if "if-none-match" in request.headers:
        if none_match != "*":
            raise Invalid("If-None-Match: a write takes only *.")
        return Precondition(exists=False)
    if "if-match" not in request.headers:
        return Precondition()
    if match == "*":
        return Precondition(exists=True)
    if tag := STRONG_TAG.fullmatch(match):
        return Precondition(version=int(tag[1]))
    raise Invalid('If-Match: send * or one strong tag, such as "7".')


def idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not IDEMPOTENCY_KEY.fullmatch(key):
        raise Invalid("Idempotency-Key: it must be 1-256 printable ASCII characters.")
    return key


def replay_header(replayed: bool) -> dict[str, str]:
    return {REPLAYED: "true"} if replayed else {}


def not_modified(request: Request, version: int) -> bool:
    tags = {tag.strip().removeprefix("W/") for tag in request.headers.get("if-none-match", "").split(",")}
    return bool(tags & {"*", f'"{version}"'})


def prefers(request: Request, *media_types: str) -> bool:
    """Whether `Accept` ranks one of these above JSON."""
    weights: dict[str, float] = {}
    for offer in request.headers.get("accept", "").lower().split(","):
        weight = re.search(r";\s*q=([01](?:\.\d+)?)", offer, re.ASCII)
        weights[offer.partition(";")[0].strip()] = float(weight[1]) if weight else 1
    return max(weights.get(media_type, 0) for media_type in media_types) > weights.get("application/json", 0)
