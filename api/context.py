"""What a route is given: the process's services, and who is calling."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from events.domain.access import Caller
from events.identity.accounts import Accounts
from events.identity.allowances import Meter
from events.identity.keys import Authenticator
from events.store.log import Log
from projections.search.finder import Finder
from workers.extraction.llm import LanguageModel
from workers.wake import Waker

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


@dataclass(frozen=True, kw_only=True)
class Services:
    log: Log
    finder: Finder
    keys: Authenticator
    accounts: Accounts
    meter: Meter
    waker: Waker
    metrics_token: str | None
    language_model: LanguageModel | None


@dataclass(frozen=True, slots=True)
class Context:
    services: Services
    caller: Caller
    request_id: str

    @property
    def log(self) -> Log:
        return self.services.log


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def context_of(request: Request) -> Context:
    return Context(services_of(request), request.state.caller, request.state.request_id)


Call = Annotated[Context, Depends(context_of)]
