"""The command's side of `fedsiege.run`."""

import os
import signal
import threading
from pathlib import Path

from ..lab.run.api import CALLER_VARIABLE


def tell(text: str) -> None:
    if answer := os.environ.get(CALLER_VARIABLE):
        Path(answer).write_text(text, "utf-8")


def end_with_caller() -> None:
    """Have the run stop if the Python process that started it is killed."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if CALLER_VARIABLE in os.environ:
        threading.Thread(target=watch, daemon=True).start()
