"""A summary in words, for the terminal and the top of the report."""

from .stored import Row

_FIGURES = {
    "accuracy": "accuracy",
    "mse": "MSE",
    "persistence_mse": "persistence MSE",
    "mae": "MAE",
    "asr": "ASR",
    "asr_during": "ASR during",
    "asr_post": "ASR after",
    "tpr": "TPR",
    "tnr": "TNR",
}


def figures(values: Row) -> dict[str, str]:
    """The main metrics that a summary or a round's record has, by label."""
    return {
        label: format(values[name], ".3g" if "mse" in name or name == "mae" else ".3f")
        for name, label in _FIGURES.items()
        if values.get(name) is not None
    }


def caveats(summary: Row) -> list[str]:
    """What a reader has to know before quoting the figures."""
    found = [f"Oracle: {oracle}." for oracle in summary["oracles"]]
    if count := summary["diverged_rounds"]:
        found.append(f"Diverged: {count} of the rounds left a model that has no meaningful ASR.")
    if count := summary["fallback_rounds"]:
        found.append(f"Fallback: {count} of the rounds had too few updates for the defense.")
    if count := summary["discarded_rounds"]:
        found.append(f"Discarded: {count} of the rounds gave a model that was not finite.")
    if faults := [f"{n} {k}" for k in ("invalid", "lost") if (n := summary["outcomes"][k])]:
        found.append(f"Faults: {' and '.join(faults)} among the invitations.")
    if summary["contended"]:
        found.append(
            "Contended: clients queued for a CPU or GPU, so timings reflect the scheduler."
        )
    return [*found, *summary.get("clock_caveats", ())]
