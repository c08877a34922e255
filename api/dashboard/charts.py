"""The scales of the two task charts. Positions are percentages, so that the drawing fits any width."""

import math
from dataclasses import dataclass

from projections.stats.throughput import Interval

TIME_STEPS = (0.1, 0.2, 0.5, 1, 2, 4, 10, 20, 40, 120, 240, 600, 1200, 2400, 7200, 21600, 43200)


@dataclass(frozen=True)
class Chart:
    intervals: list[Interval]

    @property
    def width(self) -> float:
        """Of one interval."""
        return 100 / len(self.intervals)

    @property
    def count_ceiling(self) -> int:
        """A round number whose half is whole."""
        most = max(2, *(interval.succeeded + interval.failed for interval in self.intervals))
        power = 10 ** (len(str(most)) - 1)
        return int(next(step * power for step in (1, 2, 4, 6, 8, 10) if step * power >= most))

    @property
    def lag_ceiling(self) -> float:
        worst = max(interval.worst_lag or 0 for interval in self.intervals)
        return next((step for step in TIME_STEPS if step >= worst), math.ceil(worst / 86400) * 86400)
