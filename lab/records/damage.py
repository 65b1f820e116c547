"""Whether a run's files still hold what the run wrote."""

from pathlib import Path

from ...core.errors import InputError
from .stored import StoredRun


def find_damage(path: Path) -> str | None:
    """What is wrong with the run in a directory, as a sentence that names the file."""
    try:
        run = StoredRun(path)
        run.config  # noqa: B018 - reading it is the check
        rounds = [row.get("round") for row in run.rows("rounds")]
        if not (path / "summary.json").exists():
            return None
        if "outcomes" not in run.summary:
            return f"{path / 'summary.json'} is damaged: it lacks the run's figures."
        return _cut_short(run, rounds) if "rounds" in run.summary else None
    except InputError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or path} cannot be read: {error.strerror}."


def _cut_short(run: StoredRun, rounds: list[int | None]) -> str | None:
    last, first = run.summary["rounds"], rounds[0] if rounds else None
    if not isinstance(first, int) or rounds[: last - first + 1] != list(range(first, last + 1)):
        return f"{run.path / 'rounds.jsonl'} is damaged: it lacks some of the run's {last} rounds."
    updates, expected = run.path / "updates.jsonl", sum(run.summary["outcomes"].values())
    data = updates.read_bytes() if updates.exists() else b""
    # Parsing every line would take minutes in a large sweep.
    lines = data.replace(b"\r", b"").count(b"}\n")
    if lines < expected or b"\0" in data:
        return f"{updates} is damaged: it has {lines:,} whole lines of the run's {expected:,}."
    return None
