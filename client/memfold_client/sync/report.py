"""What a sync prints."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from memfold_client.sync.plan import Do, Step

BAR_FROM_STEPS = 20
WORDS = {  # what is planned, and what is done
    Do.DELETE_HERE: ("delete here", "deleted here"),
    Do.DELETE_THERE: ("delete on the server", "deleted on the server"),
    Do.RESTORE_THERE: ("restore on the server", "restored on the server"),
    Do.MOVE_THERE: ("rename on the server", "renamed on the server"),
    Do.MOVE_HERE: ("rename here", "renamed here"),
    Do.SEND: ("upload", "uploaded"),
    Do.FETCH: ("download", "downloaded"),
    Do.DOWNLOAD: ("download", "downloaded"),
    Do.UPLOAD: ("upload", "uploaded"),
}


def inert(text: object) -> str:
    """A file's name must not act on the terminal."""
    return "".join(c if c.isprintable() or c in "\u00a0\u200d\u3000" else ascii(c)[1:-1] for c in str(text))


class Report:
    def __init__(self) -> None:
        self._out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
        self._warned: set[str] = set()
        self._under_bar: list[str] | None = None
        self.counts: Counter[str] = Counter()
        self.is_clean = True  # no conflict, and no file left out of step

    def track(self, steps: Sequence[Step]) -> Iterable[Step]:
        """With a progress bar if there are many. Their lines then follow it, so that it stays in view."""
        if len(steps) < BAR_FROM_STEPS:
            yield from steps
            return
        self._under_bar = lines = list[str]()
        try:
            with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=self._err) as bar:
                yield from bar.track(steps, description="Syncing")
        finally:
            self._under_bar = None
            for line in lines:
                self.say(line)

    def say(self, text: str) -> None:
        if self._under_bar is None:
            self._out.print(inert(text))
        else:
            self._under_bar.append(text)

    def note(self, text: str, style: str = "yellow") -> None:
        self._err.print(inert(text), style=style)

    def note_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.note(text)

    def would(self, step: Step, words: str | None = None) -> None:
        if words or step.do in WORDS:
            self._line(f"would {words or WORDS[step.do][0]}", step)

    def did(self, step: Step, *, merged: bool = False) -> None:
        if step.do in WORDS:
            self._line("merged" if merged else WORDS[step.do][1], step)

    def _line(self, words: str, step: Step) -> None:
        self.counts[words] += 1
        origin = f"{step.origin[1:]} -> " if step.do in (Do.MOVE_HERE, Do.MOVE_THERE) else ""
        self.say(f"{words}: {origin}{step.path[1:]}")

    def conflict(self, path: str, aside: str) -> None:
        self.is_clean = False
        self.counts["in conflict"] += 1
        self.note(f"conflict: {path[1:]} now has the server's text. Yours is kept as {aside[1:]}")

    def held_back(self, path: str) -> None:
        self.note_once(
            f"held back: {path[1:]} has been erased on the server. Delete it here, or pass --upload-erased to send it."
        )

    def skipped(self, path: str, why: object) -> None:
        self.is_clean = False
        self.note_once(f"skipped: {path[1:] or '.'}: {why}")
