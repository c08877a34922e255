"""Whom a request works for, when it has to take turns with others."""

from typing import Any

from fastapi import Request

from events.store.turns import Party, acting_for

SUBJECT_FIELDS = ("entity_id", "user_id", "agent_id", "space", "subject")


def act_for_sender(request: Request, body: Any = None) -> None:
    """The subject is taken at its word, as it decides only who waits. Requests that name none go by their route."""
    if (caller := request.state.caller) is None:
        return
    fields = body if isinstance(body, dict) else {}
    filters = fields["filters"] if isinstance(fields.get("filters"), dict) else {}
    places = (fields, filters, request.query_params, request.path_params)
    named = (value for place in places for name in SUBJECT_FIELDS if isinstance(value := place.get(name), str))
    subject = caller.subject or next(named, None) or request.scope["route"].path
    workspace = caller.workspaces[0] if len(caller.workspaces) == 1 else caller.account
    acting_for.set(Party(workspace.int, subject))
