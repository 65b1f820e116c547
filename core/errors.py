"""The errors that a user sees, and the two signals that end a computation early."""

import signal
from collections.abc import Iterable
from difflib import get_close_matches


class FedsiegeError(Exception):
    """A failure whose message is enough: the command line prints it without a traceback."""

    exit_status = 1


class InputError(FedsiegeError, ValueError):
    """A setting, file or address that cannot work. The message gives the cause and a way out."""

    exit_status = 2


class RunError(FedsiegeError):
    """A run that started and could not finish."""


class Cancelled(Exception):
    """The round closed while a client was still working on it."""


class Diverged(Exception):
    """A model's outputs are not finite, so no metric of it means anything."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped word to the valid ones."""
    known = sorted(choices)
    if close := get_close_matches(word.lower().replace("-", "_"), known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


class Terminated(FedsiegeError):
    """The process was asked to stop, and left what it needs to go on."""

    exit_status = 128 + signal.SIGTERM
