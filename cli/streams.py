"""Standard streams that cannot end a run, whatever is printed and whoever has stopped reading."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _Output(io.FileIO):
    """Drops what it cannot write. A reader that has left, as `head` does, is no fault at all."""

    _failed = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EPIPE and not self._failed and self.fileno() == 1:
                print(f"warning: standard output is lost: {error.strerror}.", file=sys.stderr)
            self._failed = True
            return len(data)


def protect_streams() -> None:
    sys.stdout, sys.stderr = _protected(sys.stdout), _protected(sys.stderr)


def _protected(stream: Any) -> TextIO:
    """A batch job's locale may be ASCII, so what the encoding lacks is escaped."""
    if stream is None:  # closed before the start
        return open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        "backslashreplace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
