"""Where the model is and how much it takes, as the settings have it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

MIN_REQUEST_TOKENS = 1280  # the instructions, a passage and a few known facts


@dataclass(frozen=True, kw_only=True)
class Provider:
    url: str = field(repr=False)  # its query may hold a key
    model: str
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 60
    context_tokens: int = 8192
    reply_tokens: int = 4096
    concurrency: int = 4
    extra: Mapping[str, Any] = field(default_factory=dict)  # request fields; None takes one out

    @property
    def request_tokens(self) -> int:
        return self.context_tokens - self.reply_tokens


def default_reply_tokens(context_tokens: int) -> int:
    """A model that reasons spends its reply on that too, so it gets as much as the request can spare."""
    return min(4096, max(context_tokens - 4096, context_tokens // 4))
