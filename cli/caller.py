"""The command's side of `fedsiege.run`."""

import os
from pathlib import Path

from ..core.process import CALLER_PID_VARIABLE, CALLER_VARIABLE, end_with_parent


def tell(text: str) -> None:
    if answer := os.environ.get(CALLER_VARIABLE):
        Path(answer).write_text(text, "utf-8")


def end_with_caller() -> None:
    """Have the run stop if the Python process that started it is killed."""

    if CALLER_VARIABLE in os.environ:
        end_with_parent(int(os.environ[CALLER_PID_VARIABLE]), grace_s=10)
