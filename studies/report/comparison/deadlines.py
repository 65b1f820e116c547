"""What a deadline trades: time to accuracy, the honest clients shut out, and the worst ASR."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from ....lab.records.checks import summarised
from ....lab.records.clock_figures import reached
from ....lab.records.stored import Row
from ..charts import PAGE, Drawing, picture
from ..sections import Section, Table
from .cells import SEED, Cell, Collection
from .labels import run_settings

_DEADLINE = "admission.deadline"
_NEAR = 0.95
_MOST_SETTINGS = 8


@dataclass(frozen=True)
class DeadlineChoice:
    """One deadline, over its seeds and attacks.

    Attributes:
        setting: What else differs between the runs, such as the defense.
        time_s: Until `target`. None if a run never got there.
        late: The share of the honest invitations that missed the deadline.
        shut_out: The share of the invited honest clients that were never on time.
    """

    setting: str
    deadline: str
    deadline_s: float | None
    target: float | None
    time_s: float | None
    late: float | None
    shut_out: float | None
    worst_asr: float | None
    worst_attack: str | None


def choices(collection: Collection) -> list[DeadlineChoice]:
    """Empty unless some finished runs differ in their deadline and attack alone."""
    cells = [cell for cell in collection.cells if cell.summary]
    if len({str(_config(cell)["admission"]["deadline"]) for cell in cells}) < 2:
        return []
    groups: dict[frozenset[tuple[str, str]], dict[str, list[Cell]]] = defaultdict(dict)
    for cell in cells:
        settings = _settings(cell)
        others = (
            pair for pair in settings.items() if not pair[0].startswith(("attack", _DEADLINE))
        )
        deadline = settings.get(_DEADLINE, "by round")
        groups[frozenset(others)].setdefault(deadline, []).append(cell)
    groups = {key: group for key, group in groups.items() if len(group) > 1}
    found = []
    for key, group in list(groups.items())[:_MOST_SETTINGS]:
        own = sorted(key - frozenset.intersection(*groups))
        setting = ", ".join(k if v == "set" else f"{k}={v}" for k, v in own)
        target = _target(list(group.values()))
        made = [_choice(setting, deadline, some, target) for deadline, some in group.items()]
        found += sorted(made, key=lambda choice: choice.deadline_s or math.inf)
    return found


def records(found: Sequence[DeadlineChoice]) -> list[Row]:
    return [asdict(choice) for choice in found]


def drawing(found: Sequence[DeadlineChoice]) -> Drawing:
    order = [*{c.deadline: None for c in sorted(found, key=lambda c: c.deadline_s or math.inf)}]
    plots = {
        "time_s": "seconds to the target",
        "shut_out": "honest clients shut out",
        "worst_asr": "worst ASR",
    }

    def draw(panels: Any) -> None:
        for axes, (name, title) in zip(panels, plots.items(), strict=True):
            for setting in dict.fromkeys(choice.setting for choice in found):
                own = [choice for choice in found if choice.setting == setting]
                values = [math.nan if (v := getattr(c, name)) is None else v for c in own]
                axes.plot([order.index(c.deadline) for c in own], values, "o-", label=setting[:60])
            axes.set_xticks(range(len(order)), order)
            axes.set(xlabel="deadline", ylabel=title, xlim=(-0.3, len(order) - 0.7))
            axes.set_ylim((0, None) if name == "time_s" else (-0.02, 1.02))
        if found[0].setting or found[-1].setting:
            legend = panels[0].get_legend_handles_labels()
            panels[0].figure.legend(*legend, loc="outside lower center", ncols=2)

    return Drawing(draw, PAGE, 2.8, {"ncols": 3})


def section(found: Sequence[DeadlineChoice]) -> Section:
    caption = (
        f"The target is {_NEAR:.0%} of the best accuracy that any deadline gives, or the best MSE "
        f"over {_NEAR}. A gap means that a run, under some attack, never reached it. A client is "
        "shut out if it was invited and never on time. The worst ASR is that of the strongest "
        "attack here, as a mean over its window and seeds."
    )
    header = ["Setting", "Deadline", "Seconds", "Target", "Time to it", "Honest updates late"]
    header += ["Clients shut out", "Worst ASR", "By"]
    skipped = not any(choice.setting for choice in found)
    rows = [list(record.values())[skipped:] for record in records(found)]
    plot = picture(drawing(found).render("svg")[0], caption)
    return Section("Choosing a deadline", [plot, Table(header[skipped:], rows)])


def _choice(setting: str, deadline: str, cells: list[Cell], target: float | None) -> DeadlineChoice:
    rules = [row["rule"]["deadline_s"] for cell in cells for row in _rounds(cell)]
    times = [_time_to(cell, target) for cell in cells]
    late, shut_out = zip(*map(_left_out, cells), strict=True)
    attacks: dict[frozenset[tuple[str, str]], list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell.summary.get("attacked_rounds") and cell.summary.get("asr_during") is not None:
            attacks[frozenset(_settings(cell).items())].append(cell)
    rates = {fmean(c.summary["asr_during"] for c in some): some[0] for some in attacks.values()}
    worst = max(rates, default=None)
    labels = {} if worst is None else rates[worst].labels
    name = [v for k, v in labels.items() if k != SEED and len({c.labels[k] for c in cells}) > 1]
    return DeadlineChoice(
        setting,
        "none" if deadline == "none" else deadline + "s" * deadline[-1].isdigit(),
        _mean(rules),
        target,
        None if None in times else _mean(times),
        _mean(late),
        _mean(shut_out),
        worst,
        " ".join(name) or None,
    )


def _target(groups: list[list[Cell]]) -> float | None:
    metric, best = _metric(groups[0][0])
    reachable = [
        _mean([best(_values(cell, metric), default=None) for cell in cells]) for cells in groups
    ]
    top = best((value for value in reachable if value is not None), default=None)
    return None if top is None else top * _NEAR if best is max else top / _NEAR


def _time_to(cell: Cell, target: float | None) -> float | None:
    metric, best = _metric(cell)
    for row in _rounds(cell) if target is not None else ():
        if row.get(metric) is not None and best(row[metric], target) == row[metric]:
            return float(row["elapsed_s"])
    return None


def _left_out(cell: Cell) -> tuple[float | None, float | None]:
    """Outside calibration, and of the invitations that the device did not itself drop."""
    assert cell.run
    counted = {row["round"] for row in _rounds(cell) if not row["rule"]["calibrating"]}
    hostile, tries = set(cell.run.manifest["attackers"]), defaultdict(list)
    for row in cell.run.rows("updates"):
        if row["round"] in counted and row["client"] not in hostile and row["outcome"] != "lost":
            tries[row["client"]].append(not reached(row, "on_time"))
    every = [missed for own in tries.values() for missed in own]
    return _mean(every), _mean([all(own) for own in tries.values()])


def _metric(cell: Cell) -> tuple[str, Any]:
    return ("mse", min) if cell.summary.get("mse") is not None else ("accuracy", max)


def _values(cell: Cell, metric: str) -> list[float]:
    return [row[metric] for row in _rounds(cell) if row.get(metric) is not None]


def _rounds(cell: Cell) -> list[Row]:
    assert cell.run
    return summarised(cell.run.rows("rounds"), cell.summary)


def _config(cell: Cell) -> Row:
    assert cell.run
    return cell.run.config


def _settings(cell: Cell) -> dict[str, str]:
    """Without the keys that count only in a timed run."""
    assert cell.run
    hosting = ("engine", "costs", "admission.timeout", "init settings")
    return {key: value for key, value in run_settings(cell.run).items() if key not in hosting}


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
