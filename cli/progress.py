"""What the terminal shows of a run: its rounds as they end, and the closing summary."""

import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from ..lab.records.checks import summary_of
from ..lab.records.headline import caveats, figures, findings
from ..lab.records.privacy import privacy_of
from ..lab.records.stored import Row, StoredRun

if TYPE_CHECKING:
    from rich.progress import Progress as Bar


class Progress:
    """A bar in a terminal, and a plain line for each round elsewhere."""

    def __init__(self) -> None:
        self._bar: Bar | None = None
        self._first: tuple[int, float] | None = None
        self._attacked = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def __call__(self, row: Row, last: int) -> None:
        number, now = row["round"], time.monotonic()
        first, began = self._first = self._first or (number, now)
        self._attacked |= row["attackers"] > 0
        shown = figures(row | privacy_of(row), self._attacked)
        parts = [f"{label} {value}" for label, value in shown.items()]
        parts += [word for word in ("diverged", "skipped") if row[word]]
        parts += [f"{n} {name}" for name, n in row["outcomes"].items() if n and name != "accepted"]
        if first < number < last:
            left = (now - began) / (number - first) * (last - number)
            parts.append(f"{timedelta(seconds=round(left))} left")
        if sys.stdout.isatty():
            bar = self._bar or self._start_bar(last)
            bar.update(
                bar.task_ids[0], completed=number, description="  ".join(parts), refresh=True
            )
        else:
            print(f"round {number}/{last}", *parts, sep="  ", flush=True)

    def _start_bar(self, last: int) -> "Bar":
        from rich import progress

        # It is redrawn between rounds only, so that it never runs on a round's clock.
        self._bar = progress.Progress(
            "round {task.completed}/{task.total}",
            progress.BarColumn(16),
            "{task.description}",
            auto_refresh=False,
        )
        self._bar.add_task("", total=last)
        self._bar.start()
        return self._bar


def print_summary(run: StoredRun) -> None:
    summary = summary_of(run)
    main = figures(summary, attacked=bool(summary["attacked_rounds"]))
    shown = ", ".join(f"{label} {value}" for label, value in main.items())
    print(f"Finished round {summary['rounds']}{': ' if shown else ''}{shown}.")
    for line in (*caveats(summary), *findings(summary)):
        print(line)
    report = run.path / "report.html"
    print(f"Report: {report}" if report.exists() else f"Records: {run.path}")
