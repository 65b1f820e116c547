"""Why `floral` and `anchored` decided as they did: the scores, the property and the forecasts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...lab.records.stored import Row
from .charts import (
    HONEST,
    MALICIOUS,
    NEUTRAL,
    OUTCOME_COLOURS,
    VECTOR_POINTS,
    chart,
    legend,
    log_axis,
    round_axis,
)
from .sections import Code, Picture, Reported, Section, Table

if TYPE_CHECKING:
    from ...core.packing import State

Block = str | Picture | Table | Code

_PANELS = 5
_STEPS_DRAWN = 48
_CLIENTS_DRAWN = 100
_BAND = OUTCOME_COLOURS["accepted"]


def section(run: Reported) -> Section | None:
    from ...defenses.filters.anchored import Anchored
    from ...defenses.filters.floral import Floral
    from ...defenses.startup import labels

    stages = run.experiment.defense
    blocks: list[Block] = []
    for label, stage in zip(labels(stages), stages, strict=True):
        if isinstance(stage, Floral):
            blocks += _floral_scores(run, label, stage.gamma, stage.rules, stage.rule_share)
            if view := run.exhibits.get("explanations", {}).get(label):
                blocks += [*_forecasts(run, view), *_property(view)]
            blocks += _rejections(run, label)
        elif isinstance(stage, Anchored):
            caption = (
                f"{label}: each client's error on the server's samples. It may be up to "
                f"{stage.tolerance:g} times the round's least."
            )
            blocks += _scores(run, caption, {label: ("MSE, scaled", None)}, logarithmic=True)
            blocks += _rejections(run, label)
    return Section("Why updates were rejected", blocks) if blocks else None


def _floral_scores(
    run: Reported, label: str, gamma: float, rules: tuple[str, ...], share: float
) -> Iterator[Block]:
    caption = (
        f"{label}: each client's score against the round's global property, and the trust that "
        f"follows from its scores so far. It stays if its trust reaches {gamma:g}."
    )
    yield from _scores(run, caption, {label: ("score", None), f"{label}.trust": ("trust", gamma)})
    for number, rule in enumerate(rules, 1):
        caption = f"{label}, rule {number}: {rule}. A client must pass {share:.0%} of its checks."
        yield from _scores(run, caption, {f"{label}.rule{number}": ("share passed", share)})


def _scores(
    run: Reported,
    caption: str,
    panels: dict[str, tuple[str, float | None]],
    logarithmic: bool = False,
) -> Iterator[Picture]:
    """`panels` gives each score's axis label and threshold."""
    rows = [row for row in run.updates if panels.keys() <= (row["scores"] or {}).keys()]

    def draw(grid: Any) -> None:
        for axes, (name, (title, threshold)) in zip(grid[0], panels.items(), strict=True):
            for kind, group in _by_kind(rows).items():
                axes.plot(
                    [row["round"] + (0.15 if kind[0] else -0.15) for row in group],
                    [row["scores"][name] for row in group],
                    "o" if kind[1] else "x",
                    markersize=3.5,
                    rasterized=len(group) > VECTOR_POINTS,
                    **_style(*kind),
                )
            if threshold is not None:
                axes.axhline(threshold, color=NEUTRAL, lw=1, ls="--", label="threshold")
            if logarithmic:
                log_axis(axes)
            axes.set_ylabel(title)
            round_axis(axes)
        legend(grid[0][-1])

    if rows:
        yield chart(caption, draw, ncols=len(panels), squeeze=False)


def _by_kind(rows: list[Row]) -> dict[tuple[bool, bool], list[Row]]:
    kinds: dict[tuple[bool, bool], list[Row]] = {}
    for row in rows:
        kinds.setdefault((row["malicious"], row["outcome"] == "accepted"), []).append(row)
    return dict(sorted(kinds.items()))


def _style(malicious: bool, kept: bool) -> dict[str, Any]:
    label = f"{'malicious' if malicious else 'honest'}, {'kept' if kept else 'rejected'}"
    return {"color": MALICIOUS if malicious else HONEST, "alpha": 0.6, "label": label}


def _forecasts(run: Reported, view: State) -> Iterator[Picture]:
    if view["mixed"]:  # such rows belong to no client
        return
    hostile = {r["client"] for r in run.updates if r["round"] == view["round"] and r["malicious"]}
    kinds = [(c in hostile, kept) for c, kept in zip(view["clients"], view["kept"], strict=True)]
    truth, band = view["truth"][..., :_STEPS_DRAWN], view.get("band")
    forecasts = view["forecasts"][:_CLIENTS_DRAWN, ..., :_STEPS_DRAWN]
    places = [(t, v) for t in range(truth.shape[0]) for v in range(truth.shape[1])][:_PANELS]

    def draw(grid: Any) -> None:
        for (near, whole), (trace, variable) in zip(grid, places, strict=True):
            real = truth[trace, variable]
            ends = None if band is None else band[:, trace, variable, :_STEPS_DRAWN]
            for axes in (near, whole):
                if ends is not None:
                    shading = {"step": "mid", "color": _BAND, "alpha": 0.45, "lw": 0, "zorder": 3}
                    axes.fill_between(range(len(real)), *ends, label="global property", **shading)
                for kind in sorted(set(kinds[:_CLIENTS_DRAWN])):
                    rows = [row for row in range(len(forecasts)) if kinds[row] == kind]
                    lines = forecasts[rows, trace, variable].T
                    style = _style(*kind) | {"lw": 0.6, "ls": "-" if kind[1] else "--"}
                    for line in axes.plot(lines, **style)[1:]:
                        line.set_label(None)
                axes.plot(real, ".", color="black", markersize=2.5, label="true", zorder=4)
            kept = forecasts[view["kept"][:_CLIENTS_DRAWN], trace, variable]
            seen = [x for part in (real, kept, ends) if part is not None for x in _numbers(part)]
            if (room := 0.15 * (max(seen) - min(seen))) > 0:
                near.set_ylim(min(seen) - room, max(seen) + room)
            title = f"{view['variables'][variable]:.40} at {view['traces'][trace]:.40}"
            near.set_title(title, loc="left", fontsize=9)
        grid[0][1].set_title("the same, zoomed out", loc="left", fontsize=9)
        for axes in grid[-1]:
            axes.set_xlabel("step")
        legend(grid[0][1])

    caption = (
        f"Round {view['round']}: the forecasts of {len(forecasts)} of its {len(kinds)} clients, in "
        f"original units, over the first {truth.shape[-1]} steps of some of the server's traces."
    )
    if band is not None:
        caption += " The band is what the global property allows."
    layout = {"nrows": len(places), "ncols": 2, "squeeze": False, "width_ratios": (2, 1)}
    yield chart(caption, draw, height=0.5 + 1.7 * len(places), sharex=True, **layout)


def _numbers(values: Any) -> list[float]:
    return list(values[values.isfinite()].tolist())


def _property(view: State) -> Iterator[Block]:
    from ...defenses.stl.parser import parse_tree
    from ...defenses.stl.tree import show

    if "thresholds" not in view:
        return
    values = dict(zip(view["parameters"], view["thresholds"][0].tolist(), strict=True))
    parts = [show(parse_tree(text).bind(values), digits=4) for text in view["conjuncts"]]
    yield (
        f"The global property of round {view['round']} at {view['traces'][0]}, in original units "
        "and rounded to four digits. Each trace has thresholds of its own."
    )
    yield Code(" and\n".join(f"({part})" for part in parts))


def _rejections(run: Reported, label: str) -> Iterator[Block]:
    rows = [row for row in run.updates if (row["reason"] or "").startswith(f"{label}: ")]
    if rows:
        last = rows[-1]["round"]
        yield f"Whom {label} last rejected, in round {last}. updates.jsonl has every round's."
        yield Code(
            "\n".join(
                f"client {row['client']} ({'malicious' if row['malicious'] else 'honest'}): "
                f"{row['reason'].removeprefix(f'{label}: ')}"
                for row in rows
                if row["round"] == last
            )
        )
