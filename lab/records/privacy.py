"""The privacy spent so far. A round's record holds it apart, as IBA has an `epsilon` of its own."""

from .stored import Row

_UNACCOUNTED = {"reason": "no stage of the defense accounts for privacy"}


def privacy_of(record: Row) -> Row:
    """A round's figures, by the summary's keys. `epsilon_reason` says why there is no epsilon."""
    held = record.get("privacy")
    held = held if isinstance(held, dict) else _UNACCOUNTED
    return {
        "epsilon": held.get("epsilon"),
        "delta": held.get("delta"),
        "epsilon_reason": held["reason"],
    }
