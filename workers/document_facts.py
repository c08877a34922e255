"""Running the extractor on a document, for a caller who waits for the facts."""

import asyncio

from events.domain.files.document_rules import MAX_FACTS, Facts
from events.domain.memories.parts import statement_part
from events.errors import TooLarge
from events.text.screen import fingerprint, screen, strip_marker
from workers.extraction import verbatim
from workers.extraction.llm import LanguageModel


async def facts_in(model: LanguageModel | None, content: bytes) -> Facts:
    statements = await asyncio.to_thread(lambda: verbatim.from_note(strip_marker(content.decode())))
    if len(statements) > MAX_FACTS:
        raise TooLarge(
            f"Facts are extracted from at most {MAX_FACTS} statements, and this text has {len(statements)}.",
            limit_statements=MAX_FACTS,
        )
    if model and statements:
        statements = await model.distil_note(statements, known=[])

    def collect() -> Facts:
        facts: dict[str, tuple[str, ...]] = {}
        for statement in {fingerprint(statement.text): statement for statement in statements}.values():
            # A document cannot be withheld for review, so what the screen would hold is left out.
            if not (screen(statement.quote) or screen(statement.text)):
                part = statement_part(statement.quote if model else statement.text)
                facts[part] = (*facts.get(part, ()), statement.text)
        return facts

    return await asyncio.to_thread(collect)
