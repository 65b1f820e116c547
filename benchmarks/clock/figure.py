"""Draws the clock study's figure: ASR by round and attackers' share, from the core sweep.

    python benchmarks/clock/figure.py [--sweep DIR] [--out benchmarks/clock/clock.png]

With --sweep it first rewrites core.csv, which keeps the sweep's figures beside this file.
"""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

import fedsiege
from fedsiege.studies.report.charts import STYLE

DATA = Path(__file__).with_name("core.csv")
FIRST_ATTACK = 51
LINES = {
    ("none", "naive"): ("no clock", "#666666", "--"),
    ("fastest", "naive"): ("naive", "#0072b2", "-"),
    ("fastest", "budgeted"): ("budgeted", "#009e73", "-"),
    ("fastest", "blend_in"): ("blend_in", "#e69f00", "-"),
    ("fastest", "precompute"): ("precompute", "#d55e00", "-"),
}


def extract(sweep):
    found, keys = fedsiege.load(sweep), ["rule", "timing", "seed", "round"]
    kept = found.updates[found.updates.outcome == "accepted"].groupby(keys).malicious
    counts = kept.agg(kept="size", attackers_kept="sum").reset_index()
    table = found.rounds[[*keys, "asr", "accuracy"]].merge(counts, "left", keys).fillna(0)
    drawn = table.set_index(["rule", "timing"]).index.isin(list(LINES))
    table[drawn].round(4).to_csv(DATA, index=False)


def draw(out):
    table = pd.read_csv(DATA)
    figure = Figure((9, 3.6), layout="constrained")
    course, share = figure.subplots(1, 2, width_ratios=(3, 2))
    for place, ((rule, timing), (name, colour, dash)) in enumerate(LINES.items()):
        cell = table[(table.rule == rule) & (table.timing == timing)]
        asr = cell.groupby("round").asr
        course.plot(asr.mean(), dash, color=colour, label=name)
        course.fill_between(asr.min().index, asr.min(), asr.max(), color=colour, alpha=0.12, lw=0)
        attacked = cell[cell["round"] >= FIRST_ATTACK]
        kept = attacked.attackers_kept.sum() / attacked.kept.sum()
        share.bar_label(share.barh(place, kept, color=colour), [f"{kept:.0%}"], padding=3)
    seeds = table.seed.nunique()
    course.set(xlabel="round", ylabel=f"ASR: mean and range of {seeds} seeds")
    course.set_ylim(-0.02, 1.02)
    figure.legend(loc="outside lower center", ncols=len(LINES))
    share.set_yticks(range(len(LINES)), [name for name, *_ in LINES.values()])
    share.set(xlabel="attackers' share of the updates kept", xlim=(0, 0.5))
    share.xaxis.set_major_formatter("{x:.0%}")
    figure.suptitle("Keeping the fastest 25% of updates, when 10% of clients attack")
    out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sweep", type=Path, help="The directory of a finished core.yaml.")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/clock/clock.png"))
    arguments = parser.parse_args()
    if arguments.sweep:
        extract(arguments.sweep)
    with rc_context(STYLE):
        draw(arguments.out)
