"""Seeded text for benchmarks, which compresses about as prose does."""

import itertools
import random
import re
from functools import cache
from pydoc_data.topics import topics

SECTION_BYTES = 2048


@cache
def _vocabulary() -> list[str]:
    """English words at their natural frequencies, from the documentation that comes with Python."""
    return re.findall(r"[a-z]{2,}", " ".join(topics[name] for name in sorted(topics)).lower())


def sentence(chance: random.Random, words: int = 10) -> str:
    return " ".join(chance.choices(_vocabulary(), k=words))


def markdown(size: int, seed: int = 0) -> str:
    """Lists under headings, one about every 2 KiB. The first is `Log`."""
    chance, lines, length = random.Random(seed), [], 0
    for number in itertools.count():
        lines.append(f"\n## Topic {number}\n" if number else "## Log\n")
        while length < min(size, (number + 1) * SECTION_BYTES):
            lines.append(f"- {sentence(chance)}\n")
            length += len(lines[-1])
        if length >= size:
            break
    return "".join(lines)
