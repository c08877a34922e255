"""The two things that the model does: distil facts, and answer from stored ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate

from workers.language_model import facts, prompts, tokens
from workers.language_model.chat import Chat, Watcher
from workers.language_model.facts import Fact
from workers.language_model.failures import ExtractionFailed
from workers.language_model.provider import Provider
from workers.language_model.replies import words
from workers.language_model.windows import FRAME_TOKENS, MAX_PASSAGES, Passage, Window

TRIES = 3  # with ever fewer passages, before a text is given up
FEW_PASSAGES = 8  # with so few, size is not why a reply failed, and a waiting caller is told at once
PROBE_TOKENS = 16


@dataclass(frozen=True)
class LanguageModel:
    """A call raises ModelOut in an outage, and ExtractionFailed when no usable reply comes."""

    chat: Chat
    watcher: Watcher = field(default_factory=Watcher)

    @property
    def provider(self) -> Provider:
        return self.chat.provider

    def watched_by(self, watcher: Watcher) -> "LanguageModel":
        return replace(self, watcher=watcher)

    async def distil(self, window: Window) -> list[Fact]:
        return facts.read(await self.chat.ask(window.prompt, window.data, self.watcher), window)

    async def distil_all(self, passages: Sequence[Passage], instructions: str) -> list[Fact]:
        """For a caller who waits. Each window has the passage before it as context."""
        found: list[Fact] = []
        done = setbacks = 0
        while done < len(passages):
            context = [replace(passages[done - 1], learn=False)] if done else []
            ahead = passages[done : done + MAX_PASSAGES]
            window = Window.opening([*context, *ahead], self.provider, instructions, setbacks)
            try:
                found += await self.distil(window)
            except ExtractionFailed as failure:
                if not failure.may_pass or setbacks + 1 == TRIES or len(window.learned) <= FEW_PASSAGES:
                    raise
                setbacks += 1
            else:
                done += len(window.learned)
        return found

    async def probe(self) -> None:
        """Raises ModelOut unless the server takes a call that no user's text can spoil."""
        data = {"question": "Is it on?", "statements": ["It is on."]}
        with suppress(ExtractionFailed):
            await self.chat.ask(prompts.ANSWER, data, self.watcher, reply_tokens=PROBE_TOKENS)

    async def answer(self, question: str, statements: Sequence[str]) -> str | None:
        """The last of the statements are left out if the context has no room for them."""
        if not statements:
            return None
        asked = tokens.estimate(prompts.ANSWER.instructions) + tokens.of_data(question) + FRAME_TOKENS
        sizes = accumulate(map(tokens.of_data, statements))
        given = statements[: sum(asked + size <= self.provider.request_tokens for size in sizes)]
        if not given:
            raise ExtractionFailed("The question and one memory do not fit the language model's context.")
        reply = await self.chat.ask(prompts.ANSWER, {"question": question, "statements": list(given)}, self.watcher)
        return words(reply["answer"]) or None
