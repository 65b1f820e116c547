"""What a reader has to know about a table's entry, as letters beside it."""

from ....lab.records.detection import has_bans
from ....lab.records.flags import FLAGS
from .cells import Cell
from .labels import is_timed
from .metrics import Metric

MEANINGS = {
    "m": "seeds are missing, unfinished or without this figure, and the entry covers the others",
    "x": "a run failed, or its files are damaged",
    **{flag.letter: flag.words for flag in FLAGS.values()},
    "o": "oracle: the attack or the defense was told what a real one could not know",
    "b": "clients were banned, and the rates count only their updates before the ban",
    "l": "some updates were lost or invalid",
    "c": "contended: clients queued for a CPU or GPU, so timings reflect the scheduler",
    "e": "emulated: clients' speeds and links came from a profile",
    "v": "simulated: times come from a model of costs, on a virtual clock",
    "r": "replayed from recorded arrivals",
    "w": "what-if: a replay under other settings than those that produced its arrivals",
    "s": "the backdoor was still alive when the run ended",
    "z": "never planted: a seed's ASR never passed 0.5, and its lifespan counts as 0",
}


def marks(cell: Cell, metric: Metric | None = None) -> set[str]:
    """Contention and emulation change times, and every figure of a run that the clock decides."""
    summary = cell.summary
    if not summary or not cell.run:
        return {"x" if cell.failure else "m"}
    both = [summary, *([cell.pretrained.summary] if cell.pretrained else [])]
    timed, replay = is_timed(cell.run), cell.run.manifest.get("replay")
    clocked = timed or metric is None or metric.is_time
    found = {
        "d": any(one.get("diverged_rounds") or one.get("discarded_rounds") for one in both),
        "m": metric and metric.takes_control and cell.control and not cell.control.summary,
        "o": summary["oracles"],
        "f": any(one.get("fallback_rounds") for one in both),
        "l": any(one["outcomes"][kind] for one in both if one for kind in ("lost", "invalid")),
        "c": summary["contended"] and clocked,
        "e": summary.get("emulated") and clocked,
        "v": cell.run.config.get("engine") == "simulated"
        and (timed or (metric and metric.is_time)),
        "b": has_bans(summary) and (metric is None or metric.name.startswith(("tpr", "tnr"))),
        "r": replay and not replay["counterfactual"],
        "w": replay and replay["counterfactual"],
        "s": metric and metric.name == "lifespan" and summary.get("lifespan_censored"),
        "z": metric and metric.name == "lifespan" and summary.get("planted") is False,
    }
    return {letter for letter, applies in found.items() if applies}


def spell(letters: set[str]) -> str:
    return "".join(letter for letter in MEANINGS if letter in letters)
