"""What the terminal shows of any command: messages, reports and lists."""

import logging
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        # Looked up each time, because the progress bar swaps the stream to keep lines above it.
        sys.stderr.write(f"{level}{self.format(record)}\n")


def show_logs() -> None:
    log = logging.getLogger("fedsiege")
    log.setLevel(logging.INFO)
    log.handlers = [_Lines()]


def print_report(page: Path, tables: str) -> None:
    print(f"\n{tables}\nReport: {page}" if tables else f"Report: {page}")


def print_lists(lists: Mapping[str, Sequence[str]]) -> None:
    for kind, names in lists.items():
        wrapper = textwrap.TextWrapper(100, f"{kind}:".ljust(12), " " * 12, break_on_hyphens=False)
        print(wrapper.fill(", ".join(names)))
