"""What a route is given: the process's services, and who is calling."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from events.domain.access import Caller
from events.domain.files.document_rules import Facts
from events.identity import workspaces
from events.identity.accounts import Accounts
from events.identity.allowances import Meter
from events.identity.keys import Authenticator
from events.store.log import Log
from projections.search.finder import Finder
from workers import document_facts
from workers.language_model.billing import Bill
from workers.language_model.model import LanguageModel
from workers.wake import Waker
from workers.webhooks.addresses import Network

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
    webhook_networks: tuple[Network, ...]


@dataclass(frozen=True, slots=True)
class Context:
    services: Services
    caller: Caller
    request_id: str

    @property
    def log(self) -> Log:
        return self.services.log

    @property
    def language_model(self) -> LanguageModel | None:
        """Its calls count in the caller's workspace."""
        model = self.services.language_model
        return model and model.watched_by(Bill(self.log.db, self.caller.workspace))

    async def facts_in(self, content: bytes) -> Facts:
        async with self.log.db.connection() as conn:
            policy = await workspaces.policy(conn, self.caller.workspace)
        return await document_facts.facts_in(self.language_model, policy.extraction_instructions, content)


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def context_of(request: Request) -> Context:
    return Context(services_of(request), request.state.caller, request.state.request_id)


Call = Annotated[Context, Depends(context_of)]
