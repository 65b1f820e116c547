"""Audits as a page, tables and a plot. Those of one threat model and budget share a table."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...lab.records.stored import Row
from ..report import exports
from ..report.charts import COLUMN, HONEST, MALICIOUS, NEUTRAL, PAGE, Drawing, picture
from ..report.comparison.sheets import Sheet
from ..report.page import render
from ..report.sections import Picture, Section, Shaded, Table
from ..report.writing import replace_report
from ..sweeps.format import label
from .directory import AuditDirectory
from .flags import AUDIT_FLAGS, sentence
from .results import AuditResults, worst_case

LOWER_BOUND = (
    "Each figure is a lower bound on the damage: an attack that was not tried may do more."
)
_SHARED = ("goal", "threat_model", "budget", "tuned", "ensemble_version", "scored_on", "seed_sets")
_CANDIDATES_SHOWN = 10


@dataclass
class Board:
    """Entries that compare, the least damaged first."""

    about: Row
    metric: str
    entries: dict[str, Row]
    log: list[Row]

    @property
    def forecasts(self) -> bool:
        return any("mse" in entry for entry in self.entries.values())

    @property
    def damage_name(self) -> str:
        lost = "MSE due to the attack" if self.forecasts else "accuracy lost"
        return "net ASR" if self.metric == "net_asr" else lost

    def ranked(self) -> list[tuple[str, Row]]:
        return sorted(self.entries.items(), key=lambda item: worst_case(item[1], self.metric))


def write_audit_report(paths: Sequence[Path], out: Path | None = None) -> tuple[Path, str]:
    """Returns the page's path, and the tables as Markdown."""
    boards = _boards(paths)
    out = out or (paths[0] / "report" if len(paths) == 1 else Path("report"))
    names = [f"audit-{n}" if len(boards) > 1 else "audit" for n in range(1, len(boards) + 1)]
    sheets = [_sheet(board, name) for board, name in zip(boards, names, strict=True)]
    text = "\n".join(map(exports.as_markdown, sheets))
    replace_report(out, [*_files(boards, sheets), ("audit.md", text.encode())])
    return out / "report.html", text


def _boards(paths: Sequence[Path]) -> list[Board]:
    boards: dict[str, Board] = {}
    for path in dict.fromkeys(paths):
        if not AuditDirectory(path).exists:
            raise InputError(f"{path} is no audit. Report audits apart from runs and sweeps.")
        results = AuditResults(path)
        setting = AuditDirectory(path).setting(), [results.summary.get(key) for key in _SHARED]
        board = boards.setdefault(repr(setting), Board(results.summary, results.metric, {}, []))
        names = {n: f"{n} ({path.name})" if n in board.entries else n for n in results.defenses}
        board.entries |= {names[name]: entry for name, entry in results.defenses.items()}
        rows = [row for row in AuditDirectory(path).log() if row["defense"] in names]
        board.log += [row | {"defense": names[row["defense"]]} for row in rows]
    if not (found := [board for board in boards.values() if board.entries]):
        raise InputError(f"the audit in {paths[0]} has finished no defense.")
    return found


def _files(boards: Sequence[Board], sheets: Sequence[Sheet]) -> Iterator[tuple[str, bytes]]:
    sections = []
    for board, sheet in zip(boards, sheets, strict=True):
        (svg,), (png,) = (_plot(board, width).render(f) for width, f in ((PAGE, "svg"), (7, "png")))
        records = [
            {"defense": name, board.metric: entry[board.metric]}
            | dict(zip(("low", "high"), entry["interval"], strict=True))
            | {key: entry.get(key) for key in ("accuracy", "clean_accuracy", "mse", "clean_mse")}
            | {"flags": " ".join(entry["flags"]), "attack": entry["attack_name"]}
            | {"worst": worst_case(entry, board.metric)}
            for name, entry in board.ranked()
        ]
        yield f"{sheet.name}.csv", exports.as_csv(records).encode()
        yield f"{sheet.name}.tex", exports.as_latex(sheet).encode()
        yield f"{sheet.name}.pdf", _plot(board, COLUMN).render("pdf")[0]
        yield f"{sheet.name}.png", png
        caption = "Each defense's worst case that was found, with its interval and every seed."
        blocks: list[str | Table | Picture] = [
            Table(sheet.header, sheet.rows, " ".join(sheet.notes))
        ]
        sections.append(Section(sheet.title, [*blocks, picture(svg, caption)]))
        sections += [_details(board, name, entry) for name, entry in board.ranked()]
        if skipped := board.about.get("skipped"):
            sections.append(Section("Not searched", [Table(["method", "why"], [*skipped.items()])]))
    subtitle = " · ".join(board.about["threat_model"] for board in boards)
    content = {"figures": {}, "findings": [], "caveats": [LOWER_BOUND], "sections": sections}
    yield "report.html", render(title="Audit", subtitle=subtitle, **content).encode()


def _sheet(board: Board, name: str) -> Sheet:
    about, metric = board.about, board.metric
    key = "mse" if board.forecasts else "accuracy"
    rows: list[list[str | Shaded]] = []
    for defense, entry in board.ranked():
        letters = [AUDIT_FLAGS[flag].letter for flag in entry["flags"] if flag in AUDIT_FLAGS]
        worst, stock = worst_case(entry, metric), ""
        if "ensemble_better" in entry["flags"]:
            stock = f"{''.join(_methods(entry['ensemble']['attack_name']))}: {_percent(worst)}"
        damage = Shaded(
            _percent(entry[metric]),
            " to ".join(map(_percent, entry["interval"])),
            "".join(letters),
            beside=stock,
            heat=worst,
        )
        figures = (entry.get(one) for one in (key, f"clean_{key}"))
        texts = [_number(value) if board.forecasts else _percent(value) for value in figures]
        seeds = " ".join(_percent(value, 0) for value in entry["seeds"])
        methods = "".join(_methods(entry["attack_name"]))
        rows.append([defense, methods, damage, *map(Shaded, [seeds, *texts])])
    shown = "MSE" if board.forecasts else "accuracy"
    header = ["defense", "attack", board.damage_name, "seeds", shown, f"{shown}, no attack"]
    first = next(iter(board.entries.values()))
    plain = (_number if board.forecasts else _percent)(first.get(f"fedavg_{key}"))
    flags = {flag: None for _, entry in board.ranked() for flag in entry["flags"]}
    method = (
        f"Budget {about['budget']}, ensemble {about['ensemble_version']}, defenses "
        f"{'tuned' if about['tuned'] else 'not tuned'}. "
        f"{'Damage is' if board.forecasts else 'Figures are'} in percent: means over the window's "
        f"last half and {len(first['seeds'])} held-out seeds, on the {about['scored_on']} set, "
        f"with a 95% interval ({'Wilson' if metric == 'net_asr' else 'Student'})."
    )
    notes = [
        f"Threat model: {about['threat_model']}.",
        method,
        f"FedAvg's {shown} with no attack is {plain}.",
        LOWER_BOUND,
        *(f"({AUDIT_FLAGS[f].letter}) {sentence(f)}" for f in AUDIT_FLAGS if f in flags),
        *sorted({f"Oracle: {o}." for one in board.entries.values() for o in one["oracles"]}),
    ]
    title = f"Worst {about['goal']} attack found on {about['threat_model'].partition(';')[0]}"
    return Sheet(name, title, header, 2, [rows], notes)


def _methods(name: str) -> Iterator[str]:
    """An attack's name without its options."""
    depth = 0
    for character in name:
        depth += character == "("
        if character == " " and not depth:
            break
        if not depth:
            yield character
        depth -= character == ")"
    if "timing=" in name:
        yield f", {name.rpartition('timing=')[2].partition('(')[0]}"


def _details(board: Board, name: str, entry: Row) -> Section:
    metric, stock = board.metric, entry["ensemble"]
    winner = (
        f"The winner of {entry['candidates']} candidates is {entry['attack_name']}, stored as "
        f"{entry['attack']}. Its {board.damage_name} was {_percent(entry[f'search_{metric}'])}% in "
        f"the search, and {_percent(entry[metric])}% on the held-out seeds."
    )
    said = [f"Audited as {label(entry['defense'])}.", winner]
    if metric == "net_asr":
        said.append(
            f"That is an ASR of {_percent(entry['asr'])}% against the control's "
            f"{_percent(entry['control_asr'])}%."
        )
    if stock:
        said.append(
            f"The ensemble's best member, {stock['attack_name']}, has {_percent(stock[metric])}%."
        )
    blocks: list[str | Table] = [" ".join(said), *map(sentence, entry["flags"])]
    blocks += [f"{attack} could not run: {why}" for attack, why in entry["refused"].items()]
    if entry["tuning"]:
        rows = [
            [label(one["defense"]), *(_share(one[key]) for key in ("price", "worst_at_least"))]
            for one in entry["tuning"]
        ]
        note = (
            "Tuning, on validation data. The first is the default. The price is against FedAvg, "
            "with no attack. A setting meets no more attacks once it cannot be the best."
        )
        blocks.append(Table(["setting", "price (%)", "worst case, at least (%)"], rows, note))
    trials: dict[str, list[Row]] = {}
    for row in board.log:
        if row["defense"] == name and row["step"] == "search":
            trials.setdefault(row["attack"], []).append(row)
    best = sorted(trials.items(), key=lambda item: (-len(item[1]), -_mean(item[1], "score")))
    rows = [
        [attack, own[0]["origin"], len(own), *(_share(_mean(own, k)) for k in (metric, "price"))]
        for attack, own in best[:_CANDIDATES_SHOWN]
    ]
    header = ["candidate", "from", "seeds", f"{board.damage_name} (%)", "price (%)"]
    note = "The search's best candidates, on validation data. The price is against the control."
    return Section(name, [*blocks, *[Table(header, rows, note)] * bool(rows)])


def _plot(board: Board, width: float) -> Drawing:
    points = [(name, one) for name, one in board.ranked() if one[board.metric] is not None]

    def draw(axes: Any) -> None:
        axes.axvline(0, color="#dddddd", lw=0.8, zorder=0)
        axes.set_ylim(-4, 104)
        prices = [100 * entry["price"] for _, entry in points]
        low, high = min([-1.0, *prices]), max([3.0, *prices])
        axes.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
        free = -4.0
        for place, ((name, entry), x) in enumerate(zip(points, prices, strict=True)):
            shown = entry["ensemble"] if "ensemble_better" in entry["flags"] else entry
            y, seeds = 100 * shown[board.metric], [v for v in shown["seeds"] if v is not None]
            name += " (e)" * (shown is not entry)
            axes.vlines(x, *(100 * end for end in shown["interval"]), color=NEUTRAL, lw=0.6)
            axes.plot([x] * len(seeds), [100 * v for v in seeds], "_", color=HONEST, ms=5)
            axes.plot(x, y, "o", color=MALICIOUS, mec="black", mew=0.5, ms=5, zorder=3)
            # Names stand in a column beside the plot, in the order of their points.
            step = min(6.0, 104 / len(points))
            free = min(max(y, free + step * bool(place)), 102 - step * (len(points) - 1 - place))
            line = {"arrowstyle": "-", "color": "#bbbbbb", "lw": 0.5, "relpos": (0, 0.5)}
            spot = {"xytext": (1.02, free), "textcoords": ("axes fraction", "data")}
            axes.annotate(textwrap.shorten(name, 40), (x, y), va="center", arrowprops=line, **spot)
        price = "MSE beyond FedAvg's (%)" if board.forecasts else "accuracy lost to FedAvg (points)"
        axes.set_xlabel(f"with no attack: {price}")
        axes.set_ylabel(f"{board.damage_name} (%), a lower bound")

    return Drawing(draw, width, max(2.6 if width <= COLUMN else 3.8, 0.6 + 0.16 * len(points)))


def _mean(rows: Sequence[Row], key: str) -> float:
    return float(sum(row[key] or 0 for row in rows) / len(rows))


def _share(value: float | None) -> Shaded:
    return Shaded(_percent(value))


def _percent(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{round(100 * value, digits) + 0:.{digits}f}"


def _number(value: float | None) -> str:
    return "diverged" if value is None else f"{value:.3g}"
