"""What a page's route is given: a signed-in person, in the workspace that the address names."""

import hmac
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import Depends, Query, Request, Response

from api.context import Services, services_of
from api.dashboard import health
from api.dashboard.errors import status_of
from api.dashboard.forms import Form
from api.dashboard.routing import see_other, with_query
from api.dashboard.templating import html
from api.fields import MAX_INTEGER, Storable
from api.v2.envelope import parse_id
from events.domain.access import Caller
from events.domain.model import MAX_ID_CHARACTERS, Kind
from events.errors import MemfoldError, NotFound
from events.identity import administration
from events.identity.accounts import Session
from events.store.head import Head
from events.store.log import Log
from events.store.past import may_know
from projections.stats import overview

PAGE_SIZE = 50
NO_SUCH_ITEM = "This workspace has no such item. It may have been erased."
OWN_PAGE = re.compile(r"/w/[!-~]*")
SAID_COOKIE = "memfold_said"  # what a form did, for the page that it leads to
LONGEST_MESSAGE = 1000

Subject = Annotated[str, Query(pattern=rf"(?s)^((user|agent):.{{1,{MAX_ID_CHARACTERS}}})?$"), Storable]
Number = Annotated[int, Query(ge=1, le=MAX_INTEGER)]


@dataclass(frozen=True)
class Visit:
    request: Request
    services: Services
    session: Session
    caller: Caller
    form: Form

    @property
    def log(self) -> Log:
        return self.services.log

    @property
    def here(self) -> str:
        """Where a form on this page comes back to."""
        return self.form.get("back") or f"{self.request.url.path}?{self.request.url.query}".removesuffix("?")

    def url(self, *segments: object, **query: Any) -> str:
        return with_query("/".join(map(str, ("/w", self.caller.workspace, *segments))), **query)

    def url_with(self, **changes: Any) -> str:
        """This page, with some of its query changed."""
        return with_query(self.request.url.path, **{**self.request.query_params, "ticked": None, **changes})

    def go(self, *segments: object, done: str, **query: Any) -> Response:
        """`done` says what happened."""
        return self.go_to(self.url(*segments, **query), done)

    def go_back(self, *segments: object, done: str) -> Response:
        """To the page that the form names in `back`, or else to this one."""
        back = self.form.get("back")
        return self.go_to(back if OWN_PAGE.fullmatch(back) else self.url(*segments), done)

    def go_to(self, address: str, done: str) -> Response:
        """The message is signed, and shown once, so that no link or reload can make a page say it."""
        reply, said = see_other(address), quote(done.encode()[:LONGEST_MESSAGE], safe="")
        reply.set_cookie(SAID_COOKIE, f"{self.session.sign(f'said {said}')}.{said}", 60, httponly=True, samesite="lax")
        return reply

    def sent(self, address: str) -> Form | None:
        """The form that has just come back refused, if it is the one that posts to this address."""
        return self.form if self.request.method == "POST" and self.request.url.path == address.split("?")[0] else None

    async def find(self, kinds: Collection[Kind], item: str) -> Head[Any]:
        """An item of this workspace, live or not."""
        head = await self.log.by_id(self.caller, kinds, parse_id(item, NO_SUCH_ITEM))
        if head is None or not may_know(self.caller, head):
            raise NotFound(NO_SUCH_ITEM)
        return head

    async def page(self, template: str, *, problem: MemfoldError | None = None, **context: Any) -> Response:
        """`problem` is why the form that was just sent has come back."""
        signature, _, said = self.request.cookies.get(SAID_COOKIE, "").partition(".")
        is_ours = hmac.compare_digest(signature.encode(), self.session.sign(f"said {said}").encode())
        frame = {
            "visit": self,
            "url": self.url,
            "reviews": self.caller.is_person,
            "owns": self.caller.is_owner,
            "workspaces": await administration.list_workspaces(self.log.db, self.caller),
            "key_names": await administration.key_names(self.log.db, self.caller),
            "waiting": await overview.count_waiting(self.log, self.caller) if self.caller.is_person else 0,
            "max_waiting": overview.MAX_COUNTED,
            "troubles": await health.troubles(self.services, self.caller),
            "csrf_token": self.session.csrf_token,
            "request_id": self.request.state.request_id,
            "done": unquote(said) if is_ours and self.request.method == "GET" else None,
            "problem": problem,
            "labels": self.form.labels,
        }
        page = html(template, frame | context, status_of(problem))
        if signature:
            page.delete_cookie(SAID_COOKIE, httponly=True)
        return page


async def visit_of(request: Request) -> Visit:
    state = request.state
    return Visit(request, services_of(request), state.session, state.caller, state.form)


Visiting = Annotated[Visit, Depends(visit_of)]
