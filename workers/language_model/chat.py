"""One call to an OpenAI-compatible chat completions endpoint, in the form that the server takes."""

import asyncio
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import httpx
from pydantic import BaseModel, Field, ValidationError

from events.errors import MemfoldError
from workers.language_model import tokens
from workers.language_model.failures import ExtractionFailed, Misconfigured, ModelOut, Unexplained, failure_of
from workers.language_model.provider import Provider
from workers.language_model.replies import object_with

ROUTE = "/chat/completions"

Format = Literal["json_schema", "json_object", "text"]

_PLAINER: dict[Format, Format] = {"json_schema": "json_object", "json_object": "text"}
_ABOUT_FORMAT = re.compile(r"response.?format|json.?(?:schema|object|mode)|structured.output", re.IGNORECASE)
_tls = cache(httpx.create_ssl_context)


class Prompt(NamedTuple):
    instructions: str
    schema: dict[str, Any]  # of the reply, which must have the first of its properties


class Spent(BaseModel):
    prompt_tokens: int = Field(ge=0, lt=2**32)
    completion_tokens: int = Field(ge=0, lt=2**32)


class Watcher:
    """Is told what each call cost, and of each response that was no completion."""

    async def spent(self, spent: Spent) -> None: ...

    def refused(self, response: httpx.Response) -> None: ...


@dataclass(frozen=True)
class Dialect:
    """The parts of a request on which servers differ."""

    format: Format = "json_schema"
    limit_field: str = "max_tokens"

    def after(self, status: int, body: str, failure: MemfoldError) -> "Dialect | None":
        """What to try once a request in this dialect is refused, if the dialect may be why."""
        if status == 400 and self.limit_field == "max_tokens" and "max_completion_tokens" in body:
            return replace(self, limit_field="max_completion_tokens")
        unexplained = isinstance(failure, Unexplained)
        if self.format in _PLAINER and (unexplained or (status != 429 and _ABOUT_FORMAT.search(body))):
            return replace(self, format=_PLAINER[self.format])
        return None


class _Block(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Block] | None = None


class _Choice(BaseModel):
    message: _Message = _Message()
    finish_reason: str | None = None
    error: Any = None


class _Completion(BaseModel):
    choices: list[_Choice] | None = None
    error: Any = None
    usage: Any = None


class Chat:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.dialect = Dialect()  # the last that the server took

    async def ask(
        self, prompt: Prompt, data: dict[str, Any], watcher: Watcher, *, reply_tokens: int | None = None
    ) -> dict[str, Any]:
        """Users' text travels only in `data`, as JSON in a message of its own."""
        dialect: Dialect | None = self.dialect
        while dialect:
            response = await self._post(self._body(prompt, data, dialect, reply_tokens))
            status, completion = _read(response)
            if completion and completion.choices:
                self.dialect = dialect
                return await self._reply(prompt, data, completion.choices[0], completion.usage, watcher)
            watcher.refused(response)
            failure = failure_of(status, response)
            dialect = dialect.after(status, response.text, failure)
        raise failure

    def _body(self, prompt: Prompt, data: dict[str, Any], dialect: Dialect, reply_tokens: int | None) -> dict[str, Any]:
        formats = {
            "json_schema": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": prompt.schema},
            },
            "json_object": {"type": "json_object"},
        }
        body = {
            "model": self.provider.model,
            "messages": [
                {"role": "system", "content": prompt.instructions},
                {"role": "user", "content": tokens.as_json(data)},
            ],
            "response_format": formats.get(dialect.format),
            dialect.limit_field: reply_tokens or self.provider.reply_tokens,
            **self.provider.extra,
        }
        return {name: value for name, value in body.items() if value is not None}

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        timeout = self.provider.timeout
        # `from None` throughout: httpx's messages can quote a header or the URL.
        try:
            url = httpx.URL(self.provider.url)
            url = url.copy_with(path=url.path.rstrip("/").removesuffix(ROUTE) + ROUTE)
            async with asyncio.timeout(timeout), httpx.AsyncClient(timeout=None, verify=_tls()) as client:
                return await client.post(url, json=body, headers=self._headers(url))
        except TimeoutError:
            message = f"The language model did not answer within {timeout:g} s (MEMFOLD_LLM_TIMEOUT_SECONDS)."
            raise ModelOut("timeout", message, doubtful=True) from None
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeEncodeError):
            raise Misconfigured("MEMFOLD_LLM_URL or MEMFOLD_LLM_API_KEY is malformed.") from None
        except httpx.DecodingError:
            raise ExtractionFailed("The language model's reply could not be decompressed.") from None
        except (httpx.ConnectError, httpx.ProxyError):
            message = "The language model cannot be reached. Check that it runs, and MEMFOLD_LLM_URL."
            raise ModelOut("unreachable", message) from None
        except httpx.TransportError:
            raise ModelOut("server_error", "The language model's server hung up.", doubtful=True) from None

    def _headers(self, url: httpx.URL) -> dict[str, str]:
        if not (key := self.provider.api_key):
            return {}
        is_azure = "api-version" in url.params
        return {"Authorization": f"Bearer {key}"} | ({"api-key": key} if is_azure else {})

    @staticmethod
    async def _reply(prompt: Prompt, data: Any, choice: _Choice, usage: Any, watcher: Watcher) -> dict[str, Any]:
        content = choice.message.content or ""
        text = content if isinstance(content, str) else "".join(one.text for one in content if one.type == "text")
        try:
            spent = Spent.model_validate(usage)
        except ValidationError:  # the server does not count
            sent = tokens.estimate(prompt.instructions) + tokens.of_data(data)
            spent = Spent(prompt_tokens=sent, completion_tokens=tokens.estimate(text))
        await watcher.spent(spent)
        if choice.finish_reason == "length":
            raise ExtractionFailed("The language model's reply was cut off at its limit (MEMFOLD_LLM_REPLY_TOKENS).")
        if choice.finish_reason == "content_filter":
            raise ExtractionFailed("The language model's content filter held back its reply.")
        return object_with(next(iter(prompt.schema["properties"])), text)


def _read(response: httpx.Response) -> tuple[int, _Completion | None]:
    """The status that counts, and the completion if there is one. A gateway may report a failure under HTTP 200."""
    if not response.is_success:
        return response.status_code, None
    try:
        completion = _Completion.model_validate_json(response.content)
    except ValidationError:  # its message quotes the input
        raise ExtractionFailed("The reply is not valid JSON of a chat completion. Check MEMFOLD_LLM_URL.") from None
    error = completion.error or (completion.choices[0].error if completion.choices else None)
    if completion.choices and not error:
        return response.status_code, completion
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and code >= 400 else 502, None
