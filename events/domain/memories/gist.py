"""What a language model says about a fact, beside its text."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True, kw_only=True)
class Gist:
    """Its dates are as exact as the words were: `2023`, `2023-04` or `2023-04-03`."""

    topic: str = ""  # what the fact settles, such as "home city"
    questions: tuple[str, ...] = ()  # how it may be asked for
    standing: bool = False  # it applies whatever the question
    valid_from: str | None = None
    valid_until: str | None = None
    past: bool = False  # it was no longer true when it was said

    @property
    def wording(self) -> str:
        return "\n".join(filter(None, (self.topic, *self.questions)))

    def has_ended(self, today: date) -> bool:
        until = self.valid_until
        return self.past or (until is not None and until < today.isoformat()[: len(until)])
