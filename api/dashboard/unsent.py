"""The page for a form that did not go through. It keeps what was typed, and sends it again if that can help."""

from urllib.parse import urlsplit

from fastapi import Request, Response

from api import errors as http
from api.dashboard.errors import heading_of, status_of
from api.dashboard.forms import ID_FIELD, TOKEN_FIELD, Form, form_cookie, set_form_cookie
from api.dashboard.templating import html
from events.errors import CsrfFailed, MemfoldError, RateLimited, Unauthenticated, Unavailable

EMAIL_FIELD, PASSWORD_FIELD = "sign_in_email", "sign_in_password"
NOT_TYPED = ("seen", "version", "back", "approved", "rejected", "ticked", "workspace_ids")
SIGNED_OUT = "Your session has ended, so nothing was changed. Sign in, and the form is sent again."


def page(request: Request, form: Form, error: MemfoldError) -> Response:
    session = getattr(request.state, "session", None)
    signs_in = session is None and (isinstance(error, Unauthenticated) or bool(form.get(EMAIL_FIELD)))
    sent = {name: values for name, values in form.fields.items() if name not in (TOKEN_FIELD, ID_FIELD, EMAIL_FIELD)}
    kept = [(name, value) for name, values in sent.items() if "password" not in name for value in values]
    is_whole = not form.uploads and not any("password" in name for name in sent.keys() - {PASSWORD_FIELD})
    can_help = signs_in or isinstance(error, CsrfFailed | RateLimited | Unavailable)
    offers = is_whole and can_help and _is_own(request) and request.url.path != "/sign-out"
    token = form_cookie(request) if signs_in else session.csrf_token if session else form.get(TOKEN_FIELD)
    just_ended = signs_in and offers and not form.get(EMAIL_FIELD)
    context = {
        "heading": heading_of(error),
        "message": SIGNED_OUT if just_ended else error.message,
        "labels": form.labels,
        "kept": kept,
        "typed": [(name, value) for name, value in kept if value.strip() and name not in NOT_TYPED],
        "offers": offers,
        "signs_in": signs_in,
        "email": form.get(EMAIL_FIELD),
        "csrf_token": token,
        "request_id": request.state.request_id,
    }
    reply = html("error", context, status_of(error))
    reply.headers.update(http.headers_for(error))
    return set_form_cookie(reply, token) if signs_in else reply


def _is_own(request: Request) -> bool:
    """Another site's form must not be offered to a person as theirs. Over plain HTTP only `Origin` tells."""
    origin = request.headers.get("origin")
    same_host = origin is None or urlsplit(origin).netloc == request.headers.get("host")
    return same_host or request.headers.get("sec-fetch-site") == "same-origin"
