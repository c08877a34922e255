"""One request to an OpenAI-compatible chat completions endpoint, and what its failures mean."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, TypeVar

import httpx
import orjson
from pydantic import BaseModel, Field, ValidationError

from events.errors import Unavailable
from workers.extraction.model import ExtractionFailed

Reply = TypeVar("Reply", bound=BaseModel)


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


@dataclass(frozen=True)
class Chat:
    url: str
    model: str
    api_key: str | None = field(repr=False)
    timeout: float

    async def ask(self, instructions: str, data: dict[str, Any], schema: type[Reply]) -> Reply:
        """Users' text travels only in `data`, as JSON in a message of its own."""
        response = await self._post(
            {
                "model": self.model,
                "messages": [
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": orjson.dumps(data).decode()},
                ],
                "response_format": {"type": "json_object"},
            }
        )
        status = response.status_code
        if status in (408, 429) or status >= 500:
            raise Unavailable(f"The language model answered with HTTP {status}.", **_retry_after(response))
        if not response.is_success:
            raise ExtractionFailed(
                f"The language model answered with HTTP {status}; check its URL, model name and API key."
            )
        choice = _parse(response.content, _Completion).choices[0]
        if choice.finish_reason == "length":
            raise ExtractionFailed("The language model's reply was cut off at its length limit.")
        # Servers that ignore `response_format` let the model put a code fence around its JSON.
        return _parse((choice.message.content or "").strip().strip("`").removeprefix("json"), schema)

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        # `from None` throughout: httpx's messages can quote a header or the URL.
        try:
            async with (
                asyncio.timeout(self.timeout),
                httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
            ):
                return await client.post(f"{self.url.rstrip('/')}/chat/completions", json=body, headers=headers)
        except TimeoutError:
            raise Unavailable(f"The language model did not answer within {self.timeout:g} s.") from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeEncodeError):
            raise ExtractionFailed("The language model's URL or API key is malformed.") from None
        except httpx.DecodingError:
            raise ExtractionFailed("The language model's reply could not be decompressed.") from None
        except httpx.TransportError as error:
            raise Unavailable(f"The language model cannot be reached ({type(error).__name__}).") from None


def _parse(text: str | bytes, schema: type[Reply]) -> Reply:
    try:
        return schema.model_validate_json(text)
    except ValidationError as error:  # its message quotes the input
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        fault = "is not valid JSON" if first["type"] == "json_invalid" else f"breaks the schema at {place}"
        raise ExtractionFailed(f"The language model's reply {fault}.") from None


def _retry_after(response: httpx.Response) -> dict[str, float]:
    header = response.headers.get("Retry-After", "")
    if header.replace(".", "", 1).isdecimal():
        return {"retry_after": float(header)}
    with suppress(ValueError):
        return {"retry_after": max(0.0, parsedate_to_datetime(header).timestamp() - time())}
    return {}
