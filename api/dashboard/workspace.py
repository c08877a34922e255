"""A workspace's policy, relearning, and making another workspace."""

from dataclasses import asdict
from typing import Annotated, ClassVar, get_args

from fastapi import Response
from pydantic import BeforeValidator

from api.dashboard.forms import Fields, Trimmed
from api.dashboard.routing import OwnerRoute, new_router
from api.dashboard.visits import Visit, Visiting
from api.fields import Label
from events.commands.relearning import Relearning, relearn
from events.domain.access import Period
from events.domain.policy import MAX_INSTRUCTION_CHARACTERS, Instructions, Limit
from events.errors import AlreadyExists, Conflict, Invalid, MemfoldError
from events.identity import administration

OptionalLimit = Annotated[Limit | None, BeforeValidator(lambda text: text.strip() or None)]

NOT_HELD = "Keys still get every file and document, and the memories and procedures that they already had."
SWITCHES = {
    "hold_unverified": (
        "Hold new memories and procedures until they are approved",
        "From now on, each memory and procedure that a key writes waits in Review before any key is served it. "
        f"{NOT_HELD} Without this, only what looks like a secret or an injected instruction waits.",
    ),
    "remember_assistant": (
        "Remember what the assistant says",
        "Keep the assistant's replies in users' chats as memories, which recall serves as the assistant's words. "
        "Turning this off leaves those that are already kept.",
    ),
    "audit_access": (
        "Record who reads documents",
        "Keep a record each time the text of a document or a memory file is shown: by a read, a search, its history, "
        "an export or this dashboard. Listings show no text, and are not recorded.",
    ),
}

router = new_router(OwnerRoute)


class PolicyForm(Fields):
    """A browser leaves out a switch that is off, and sends an empty field for no limit."""

    labels: ClassVar = {"write_allowance": "Writes", "retrieval_allowance": "Retrievals", "allowance_period": "In each"}

    seen: str | None = None
    hold_unverified: bool = False
    remember_assistant: bool = False
    audit_access: bool = False
    extraction_instructions: Annotated[Instructions, BeforeValidator(lambda text: text.replace("\r\n", "\n"))] = ""
    write_allowance: OptionalLimit
    retrieval_allowance: OptionalLimit
    allowance_period: Period


class NewWorkspace(Fields):
    labels: ClassVar = {"name": "Workspace name"}

    name: Annotated[Label, Trimmed]


async def _page(visit: Visit, problem: MemfoldError | None = None, counted: Relearning | None = None) -> Response:
    policy = await administration.read_policy(visit.log.db, visit.caller)
    standings = [await visit.services.meter.standing(one) for one in policy.allowances(visit.caller.workspace)]
    return await visit.page(
        "policy",
        problem=problem,
        policy=asdict(policy),
        seen=policy.digest,
        switches=SWITCHES,
        max_instructions=MAX_INSTRUCTION_CHARACTERS,
        has_model=visit.services.language_model is not None,
        counted=counted,
        periods=[(period, period.capitalize()) for period in get_args(Period)],
        standings={standing.allowance.use: standing for standing in standings},
    )


@router.get("/policy")
async def show_policy(visit: Visiting) -> Response:
    return await _page(visit)


@router.post("/policy")
async def change_policy(visit: Visiting) -> Response:
    try:
        wanted = visit.form.parse(PolicyForm)
        changes = wanted.model_dump(exclude={"seen"})
        policy = await administration.change_policy(visit.log.db, visit.caller, changes, seen=wanted.seen)
    except (Invalid, Conflict) as error:
        return await _page(visit, error)
    return visit.go("policy", done=" ".join(["The policy is saved.", *[NOT_HELD] * policy.hold_unverified]))


@router.post("/relearn")
async def relearn_workspace(visit: Visiting) -> Response:
    has_model = visit.services.language_model is not None
    done = await relearn(visit.log, visit.caller, None, dry_run=not visit.form.get("go"), has_model=has_model)
    return (
        visit.go("tasks", done="The messages are queued for the language model.")
        if done.task
        else await _page(visit, counted=done)
    )


@router.post("/workspaces")
async def create_workspace(visit: Visiting) -> Response:
    try:
        made = await administration.create_workspace(visit.log.db, visit.caller, visit.form.parse(NewWorkspace).name)
    except (Invalid, AlreadyExists) as error:
        return await _page(visit, error)
    return visit.go_to(f"/w/{made.id}/subjects", "The workspace is ready. Make a key for it under Keys.")
