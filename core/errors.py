"""The errors that a user sees, and the two signals that end a computation early."""

import signal
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class FedsiegeError(Exception):
    """A failure whose message is enough: the command line prints it without a traceback."""

    exit_status = 1


class InputError(FedsiegeError, ValueError):
    """A setting, file or address that cannot work. The message gives the cause and a way out."""

    exit_status = 2


class RunError(FedsiegeError):
    """A run that started and could not finish."""


class Terminated(FedsiegeError):
    """The process was asked to stop, and left what it needs to go on."""

    exit_status = 128 + signal.SIGTERM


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


def cause_of(error: BaseException) -> str:
    """An exception in one line, with its last place outside the installed libraries."""
    if isinstance(error, FedsiegeError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")
    ours = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    place = f" ({Path(ours[-1].filename).name}, line {ours[-1].lineno})" if ours else ""
    return f"{type(error).__name__}: {' '.join(str(error).split()):.400}{place}"


@contextmanager
def blamed_on(what: str, explained: bool = True) -> Iterator[None]:
    """Turn an exception in a method, a model or a plugin into a `RunError` that gives its cause.

    An error of fedsiege's own passes unchanged if it is `explained` well enough by itself.
    """
    try:
        yield
    except (Cancelled, Terminated):
        raise
    except (Exception, SystemExit) as error:
        if explained and isinstance(error, FedsiegeError):
            raise
        raise RunError(f"{what} failed: {cause_of(error)}") from error
