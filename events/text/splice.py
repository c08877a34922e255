"""A change to a run of bytes, resolved to offsets so that replay needs no parser."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Splice:
    """Replace `length` bytes at `offset` with `data`."""

    offset: int
    length: int
    data: bytes

    def apply(self, content: bytes) -> bytes:
        view = memoryview(content)
        return b"".join((view[: self.offset], self.data, view[self.offset + self.length :]))

    @classmethod
    def between(cls, old: bytes, new: bytes) -> "Splice":
        """The one span in which `new` differs from `old`."""
        before, after = np.frombuffer(old, np.uint8), np.frombuffer(new, np.uint8)
        head = _matching(before, after)
        tail = _matching(before[head:][::-1], after[head:][::-1])
        return cls(head, len(old) - head - tail, new[head : len(new) - tail])


def _matching(one: np.ndarray, other: np.ndarray) -> int:
    shared = min(len(one), len(other))
    differs = one[:shared] != other[:shared]
    return int(differs.argmax()) if differs.any() else shared
