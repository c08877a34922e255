"""One row of the results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    unit: str
    beside: str = ""
    theirs: float | None = None
    at_least: float | None = None  # targets for ours / theirs
    at_most: float | None = None

    def cells(self) -> list[str]:
        ours = f"{figure(self.ours)} {self.unit}"
        if self.theirs is None:
            return [self.work, ours, self.beside, "", ""]
        ratio, target = self.ours / self.theirs, ""
        if self.at_least:
            target = f"≥ {self.at_least:g}×: {'met' if ratio >= self.at_least else 'missed'}"
        if self.at_most:
            target = f"≤ {self.at_most:g}×: {'met' if ratio <= self.at_most else 'missed'}"
        return [self.work, ours, f"{self.beside}: {figure(self.theirs)}", f"{ratio:.2f}×", target]


HEADINGS = ["Work", "memfold", "Beside", "Ratio", "Target"]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
