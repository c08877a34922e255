"""What goes into one request: as many passages, and then as many known facts, as the model's context takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from workers.language_model import prompts, tokens
from workers.language_model.chat import Prompt
from workers.language_model.failures import Misconfigured
from workers.language_model.provider import Provider

MAX_PASSAGES = 40  # with more, models begin to pass over facts
MAX_KNOWN = 60
PASSAGES_SHARE = 0.6  # of what the instructions leave
FRAME_TOKENS = 48  # a chat template's markers, and the JSON around the two lists


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """A statement of a note, or a message or a piece of a long one."""

    part: str
    text: str
    learn: bool = True  # otherwise it is context
    role: str = ""
    speaker: str = ""
    said_at: datetime | None = None  # in the speaker's time zone


@dataclass(frozen=True, slots=True)
class Known:
    """A memory that a new fact may repeat or contradict."""

    id: UUID
    text: str
    said_at: datetime
    is_assistants: bool = False  # in a user's chat


@dataclass(frozen=True)
class Window:
    prompt: Prompt
    passages: dict[str, Passage]  # by short ids, which a model copies more surely
    known: dict[str, Known]
    free_tokens: int

    @classmethod
    def opening(cls, passages: Iterable[Passage], provider: Provider, instructions: str, setbacks: int = 0) -> "Window":
        """The first of the passages. It has one to learn from, at the cost of its context if need be.

        Each setback leaves a quarter as many to learn from.
        """
        prompt = prompts.distil(instructions)
        free = provider.request_tokens - tokens.estimate(prompt.instructions) - FRAME_TOKENS
        share = min(free * PASSAGES_SHARE, provider.reply_tokens / 2)  # facts can be longer than their passages
        taken: list[Passage] = []
        for passage in passages:
            if any(one.learn for one in taken) and (len(taken) >= MAX_PASSAGES or _size([*taken, passage]) > share):
                break
            taken.append(passage)
        if setbacks and (places := [place for place, one in enumerate(taken) if one.learn]):
            taken = taken[: places[(len(places) - 1) // 4**setbacks] + 1]
        while taken and not taken[0].learn and _size(taken) > share:
            del taken[0]
        if _size(taken) > free:
            raise Misconfigured(
                "The instructions and one passage do not fit the language model's context. "
                "Raise MEMFOLD_LLM_CONTEXT_TOKENS, or shorten the workspace's extraction instructions."
            )
        return cls(prompt, _named(taken), {}, free - _size(taken))

    @property
    def learned(self) -> list[Passage]:
        return [passage for passage in self.passages.values() if passage.learn]

    def knowing(self, likeliest_first: Iterable[Known]) -> "Window":
        kept: list[Known] = []
        free = self.free_tokens
        for memory in likeliest_first:
            size = tokens.of_data({"id": f"k{MAX_KNOWN}", "text": memory.text})
            if size <= free and len(kept) < MAX_KNOWN:
                kept.append(memory)
                free -= size
        kept.sort(key=lambda memory: memory.said_at)
        return replace(self, known={f"k{number}": one for number, one in enumerate(kept, 1)}, free_tokens=free)

    @property
    def data(self) -> dict[str, Any]:
        known = [{"id": name, "text": memory.text} for name, memory in self.known.items()]
        return {"known": known, "passages": _as_data(self.passages)}


def _named(passages: Sequence[Passage]) -> dict[str, Passage]:
    return {f"p{number}": passage for number, passage in enumerate(passages, 1)}


def _size(passages: Sequence[Passage]) -> int:
    return tokens.of_data(_as_data(_named(passages)))


def _as_data(passages: dict[str, Passage]) -> list[dict[str, Any]]:
    data, day = [], None
    for name, passage in passages.items():
        about = {"role": passage.role, "speaker": passage.speaker}
        if (moment := passage.said_at) and moment.date() != day:
            # With the weekday, which "last Friday" needs and models cannot work out.
            about["said_at"], day = f"{moment:%A %Y-%m-%d %H:%M}", moment.date()
        told = {field: value for field, value in about.items() if value}
        data.append({"id": name, "learn": passage.learn, **told, "text": passage.text})
    return data
