"""Running the extractor on a document, for a caller who waits for the facts."""

import asyncio

from events.domain.files.document_rules import MAX_FACTS, Facts
from events.domain.memories.parts import statement_part
from events.errors import TooLarge
from events.text.screen import fingerprint, screen, strip_marker
from workers.extraction import verbatim
from workers.language_model.model import LanguageModel
from workers.language_model.windows import Passage


async def facts_in(model: LanguageModel | None, instructions: str, content: bytes) -> Facts:
    statements = await asyncio.to_thread(lambda: verbatim.from_note(strip_marker(content.decode())))
    if len(statements) > MAX_FACTS:
        raise TooLarge(
            f"Facts are extracted from at most {MAX_FACTS} statements, and this text has {len(statements)}.",
            limit_statements=MAX_FACTS,
        )
    told = [(statement.text, statement.quote, statement.text) for statement in statements]
    if model:
        passages = [Passage(part=str(number), text=one.text) for number, one in enumerate(statements)]
        found = (fact for fact in await model.distil_all(passages, instructions) if not fact.asks_to_forget)
        told = [(fact.text, fact.sources[0].text, fact.sources[0].text) for fact in found]

    def collect() -> Facts:
        facts: dict[str, tuple[str, ...]] = {}
        for text, quote, statement in {fingerprint(one[0]): one for one in told}.values():
            # A document cannot be withheld for review, so what the screen would hold is left out.
            if not (screen(quote) or screen(text)):
                part = statement_part(statement)
                facts[part] = (*facts.get(part, ()), text)
        return facts

    return await asyncio.to_thread(collect)
