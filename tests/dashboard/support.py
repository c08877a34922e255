"""The dashboard over plain HTTP, as a browser with no script uses it."""

import re
from html import unescape

from fastapi.routing import iter_route_contexts

from api.dashboard import assets, entrance, routes
from tests.memories.support import verdict

STEPS = "Freeze at six.\nShip only when green.\n"

ROUTERS = [entrance.signed_in, *(area.router for area in routes.AREAS if area not in (assets, entrance))]
ROUTES = [route for router in ROUTERS for route in iter_route_contexts(router.routes)]
GUARDED = [(method, route.path_format) for route in ROUTES for method in route.methods]
FORMS = [path for method, path in GUARDED if method == "POST"]


def words(reply):
    """What a page's main part says."""
    main = re.search(r"(?s)<main.*</main>", reply.text)[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?(mark|bdi)[^>]*>", "", main))).split())


def link(reply, rel):
    found = re.search(rf'rel="{rel}" href="([^"]*)"', reply.text)
    return found and unescape(found[1])


def pending_procedure(key, person, content, **fields):
    """A procedure whose approved first version has a second waiting behind it."""
    made = key.v2("procedures/create", **{"name": "release", "visibility": "team", "content": STEPS, **fields})
    procedure = made["procedure"]["procedure_id"]
    verdict(person, "approve", procedure)
    key.done(key.v2("procedures/update", procedure_id=procedure, content=content))
    return procedure


class Pages:
    """One workspace's pages, for a signed-in person."""

    def __init__(self, person, workspace):
        self.person, self.base = person, f"/w/{workspace}/"
        self.token = person.headers["x-csrf-token"]

    def address(self, path):
        return path if path.startswith("/") else self.base + path

    def get(self, path, status=200, **query):
        reply = self.person.get(self.address(path), params=query or None)
        assert reply.status_code == status, reply.text
        return reply

    def post(self, path, status=200, /, **fields):
        """The page that sending a form ends on."""
        reply = self.person.post(self.address(path), data={"csrf_token": self.token, **fields}, follow_redirects=True)
        assert reply.status_code == status, reply.text
        return reply

    def every_page(self, path):
        while path:
            yield (reply := self.get(path))
            path = link(reply, "next")
