"""Pages as replies, under a policy that lets stored text run nothing and fetch nothing."""

from collections.abc import Mapping
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from api.dashboard import assets, forms, wording
from events.domain.model import subject_type
from events.domain.registry import RESTORABLE_KINDS
from projections.current import review

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",  # or a browser may look up the host of a stored link unasked
}

TEMPLATES = Environment(
    loader=PackageLoader("api.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(
    asset=assets.address,
    KINDS=wording.KINDS,
    ACTIONS=wording.ACTIONS,
    LEFT=wording.LEFT,
    RESTORABLE_KINDS=RESTORABLE_KINDS,
    form_id=forms.new_id,
)
TEMPLATES.filters.update(
    ago=wording.ago,
    area=wording.area_of,
    counted=wording.counted,
    duration=wording.duration,
    exact=wording.exact,
    field_time=wording.field_time,
    happening=wording.happening,
    kind_of=wording.kind_of,
    label=wording.label,
    reason=review.reason_of,
    standing=review.standing_of,
    sentence=wording.sentence,
    size=wording.size,
    subject_name=wording.subject_name,
    subject_type=subject_type,
    title_of=wording.title_of,
    visible=wording.visible,
)


def html(template: str, context: Mapping[str, Any], status: int = 200) -> HTMLResponse:
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(context), status, HEADERS)
