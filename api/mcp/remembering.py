"""Storing, correcting and forgetting a memory."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from api.fields import NotBlank
from api.mcp.memories import memory_row
from api.mcp.tool import Days, Tool, after_days
from events.domain.access import Verb
from memfold_client import AsyncMemory, MemfoldError, NotFoundError, TaskFailedError

LEARNING_SECONDS = 10
MEMORIES_COMPARED = 3  # of those that one text taught
IF_MISSING = "Call search_memory, and use a memory's id that it gives."


def _is_fact(id_: str) -> bool:
    """One that was learned from a file goes by a number."""
    return id_.isascii() and id_.isdecimal() and len(id_) < 20


class Remember(Tool):
    """Store a lasting fact, preference or decision, or correct one. Never store secrets."""

    tool_name = "remember"
    verb = Verb.WRITE
    if_missing = IF_MISSING

    text: Annotated[str, NotBlank] = Field(description="Full sentences that make sense without this conversation.")
    replaces: str = Field("", description="The id of the memory that this corrects.")
    pin: bool = Field(False, description="It applies to every conversation, as an allergy does.")
    expires_in_days: Days = Field(0, description="If it is only true for a while.")

    async def run(self, memory: AsyncMemory) -> str:
        expires_at = after_days(self.expires_in_days)
        if _is_fact(self.replaces):
            await memory.paths.correct_fact(self.replaces, self.text)
            if expires_at:
                await memory.memories.expire(self.replaces, expires_at)
            return "Corrected. The text that it was learned from is unchanged." + " It cannot be pinned." * self.pin
        added = await memory.add(
            self.text, supersedes=[self.replaces] if self.replaces else None, expires_at=expires_at
        )
        try:
            task = await added.wait(LEARNING_SECONDS)
        except TaskFailedError:
            return f"Stored, but it could not be made searchable. Tell the user that task {added.task_id} failed."
        except MemfoldError:  # whatever kept the task from us, the text is stored and must not be sent again
            return "Stored. It will be searchable shortly." + " It is not pinned: send it again then." * self.pin
        if not task.memory_ids:
            unserved = "it is withheld until a person reviews it" if task.withheld_count else "it states no fact"
            return f"Stored, but search will not show it: {unserved}." + " The old memory stays." * bool(self.replaces)
        for id_ in task.memory_ids if self.pin else ():
            await memory.memories.pin(id_)
        done = "Remembered, and pinned to the profile." if self.pin else "Remembered."
        with suppress(MemfoldError):  # the key may lack `read`
            done += await (self._replaced(memory) if self.replaces else _near(memory, task.memory_ids))
        return done

    async def _replaced(self, memory: AsyncMemory) -> str:
        old = await memory.memories.get(self.replaces)
        return " The old memory stays." if old.status == "active" else " It replaces the old memory."


async def _near(memory: AsyncMemory, new: list[str]) -> str:
    near = {old.id: old for id_ in new[:MEMORIES_COMPARED] for old in await memory.memories.near(id_)}
    rows = [memory_row(old) for old in near.values() if old.id not in new]
    advice = " If it makes one of these untrue, send the same text again with that id as replaces:"
    return "\n".join([advice, *rows]) if rows else ""


class Forget(Tool):
    """Delete a memory that is wrong, or that the user wants forgotten. A person can restore it."""

    tool_name = "forget_memory"
    verb = Verb.DELETE
    overwrites = True
    if_missing = IF_MISSING

    id: str = Field(description="As search_memory or list_memory gave it.")

    async def run(self, memory: AsyncMemory) -> str:
        if _is_fact(self.id):
            await memory.paths.forget_fact(self.id)
            return "Forgotten. The text that it was learned from is unchanged."
        # The route takes any id that the key may change, but a connection can be held to one user.
        if (await memory.memories.get(self.id)).subject_id != memory._scope.entity:
            raise NotFoundError("There is no such memory.")
        await memory.memories.delete(self.id)
        return "Forgotten."


TOOLS = (Remember, Forget)
