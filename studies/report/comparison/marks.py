"""What a reader has to know about a table's entry, as letters beside it."""

from .cells import Cell, is_timed
from .metrics import Metric

MEANINGS = {
    "m": "seeds are missing or unfinished, and the entry covers the others",
    "x": "a run failed",
    "d": "the model diverged in some round",
    "o": "oracle: the attack or the defense was told what a real one could not know",
    "f": "fallback: some rounds had too few updates, and the defense did not run in them",
    "l": "some updates were lost or invalid",
    "c": "contended: clients queued for a CPU or GPU, so timings reflect the scheduler",
    "e": "emulated: clients' speeds and links came from a profile",
    "r": "replayed from recorded arrivals",
    "w": "what-if: a replay under other settings than those that produced its arrivals",
    "s": "the backdoor was still alive when the run ended",
}


def marks(cell: Cell, metric: Metric | None = None) -> set[str]:
    """Contention and emulation change times, and every figure of a run that the clock decides."""
    summary = cell.summary
    if not summary or not cell.run:
        return {"x" if cell.failure else "m"}
    both = [summary, *([cell.pretrained.summary] if cell.pretrained else [])]
    timed, replay = is_timed(cell.run), cell.run.manifest.get("replay")
    found = {
        "d": any(one.get("diverged_rounds") or one.get("discarded_rounds") for one in both),
        "o": summary["oracles"],
        "f": any(one.get("fallback_rounds") for one in both),
        "l": any(one["outcomes"][kind] for one in both if one for kind in ("lost", "invalid")),
        "c": summary["contended"] and (timed or metric is None or metric.is_time),
        "e": summary.get("emulated") and (timed or metric is None or metric.is_time),
        "r": replay and not replay["counterfactual"],
        "w": replay and replay["counterfactual"],
        "s": metric and metric.name == "lifespan" and summary.get("lifespan_censored"),
    }
    return {letter for letter, applies in found.items() if applies}


def spell(letters: set[str]) -> str:
    return "".join(letter for letter in MEANINGS if letter in letters)
