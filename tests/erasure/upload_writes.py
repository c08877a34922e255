"""PDF, DOCX and HTML files, which the log keeps beside the text that a worker makes of them."""

from events.domain.files.originals import DOCX, HTML, PDF
from tests.documents.samples import docx, pdf
from tests.erasure.file_writes import at, converted
from tests.erasure.world import USERS, Skip, ok, write

MAKERS = {PDF: pdf, DOCX: docx, HTML: lambda text: f"<p>{text}</p>".encode()}


def upload(world, method, path, place):
    """A second canary trails the file, where no converter reads it."""
    content_type, (text, canary), (_, hidden) = world.choose(MAKERS), world.new_text(), world.new_text()
    world.model.behind[canary] = hidden
    params = at(place, wait=0, filename=canary, content_type=content_type)
    file = MAKERS[content_type](text) + f"<!-- {hidden} -->".encode()
    return ok(world.api.request(method, path, params=params, content=file))["doc_id"], [canary, hidden]


@write(3)
def upload_document(world):
    place = world.place()
    id_, canaries = upload(world, "POST", "/v1/documents", place)
    world.converting.add(world.model.add("document", place, canaries, id=id_))


@write(1)
def upload_in_place_of_a_text(world):
    if world.worker.paused:
        raise Skip
    item = converted(world, "document")
    place = item.place._replace(user=world.choose(USERS))
    _, canaries = upload(world, "PUT", f"/v1/documents/{item.id}", place)
    world.converting.add(item.write(canaries, place=place))
