"""One setting's figure over its seeds: the mean, its interval, and what to read beside it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....lab.records.flags import FLAGS, in_order
from ..intervals import Interval, paired, student, wilson
from .cells import SEED, Cell
from .controls import figures, flags
from .marks import marks, spell
from .metrics import Metric


@dataclass(frozen=True)
class Entry:
    """Attributes:
    values: By seed, of the seeds that have one.
    diverged: A seed has no value because its model diverged. A mean over the others would
        flatter the defense, so there is none.
    """

    metric: Metric
    values: dict[str, float] = field(default_factory=dict)
    marks: str = ""
    flags: tuple[str, ...] = ()
    diverged: bool = False
    published: float | None = None

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values.values()) if self.values and not self.diverged else None

    @property
    def interval(self) -> Interval | None:
        values = list(self.values.values())
        if self.mean is None or len(values) < 2:
            return None
        return wilson(values) if self.metric.is_asr else student(values, *self.metric.bounds)

    @property
    def difference(self) -> float | None:
        return None if self.mean is None or self.published is None else self.mean - self.published

    @property
    def letters(self) -> str:
        """Of its marks and its flags."""
        return spell({*self.marks, *(FLAGS[name].letter for name in self.flags)})

    @property
    def text(self) -> str:
        """The mean, or why there is none."""
        if self.mean is not None:
            return self.metric.text(self.mean, "+" * self.metric.signed)
        gaps = {
            "diverged": self.diverged,
            "failed": "x" in self.marks,
            "missing": "m" in self.marks,
        }
        return next((word for word, applies in gaps.items() if applies), "n/a")

    def minus(self, other: "Entry", metric: Metric) -> "Entry":
        """Paired by seed. What is wrong with either side is wrong with the difference."""
        values = paired(self.values, other.values)
        unpaired = bool(values) and self.values.keys() != other.values.keys()
        letters = spell({*self.marks, *other.marks, *"m" * unpaired})
        both = tuple(in_order(self.flags + other.flags))
        return Entry(metric, values, letters, both, self.diverged or other.diverged)


def entry_of(cells: Sequence[Cell], metric: Metric) -> Entry:
    """The cells differ in their seed alone."""
    found = [(cell, figures(cell).get(metric.name)) for cell in cells if cell.summary]
    values = {cell.labels.get(SEED, ""): float(v) for cell, v in found if v is not None}
    gaps = [cell for cell, value in found if value is None]
    diverged = bool(metric.curve) and any(cell.summary["diverged_rounds"] for cell in gaps)
    letters = {letter for cell in cells for letter in marks(cell, metric)}
    if values and gaps and not diverged:
        letters.add("m")
    raised = tuple(in_order(name for cell in cells for name in flags(cell)))
    published = cells[0].published.get(metric.name)
    return Entry(metric, values, spell(letters), raised, diverged, published)
