"""Running an experiment from Python."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.errors import InputError, RunError
from ...core.process import CALLER_PID_VARIABLE, CALLER_VARIABLE
from ...core.systems import refuse_on_windows
from ..records.stored import StoredRun


def run(
    experiment: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
    plugins: Sequence[str | os.PathLike[str]] = (),
) -> StoredRun:
    """Run a preset or a YAML file, as `fedsiege run` does, and return what it stored.

    The federation runs in other processes, so this is safe in a notebook. It raises `InputError`
    for a setting that cannot work, and `RunError` if the run fails.
    """
    flags = [*["--resume"] * resume, *(["--out", os.fspath(out)] if out is not None else [])]
    return StoredRun(call_command(["run", *flags], experiment, overrides, plugins, quiet))


def call_command(
    arguments: Sequence[str],
    experiment: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None,
    plugins: Sequence[str | os.PathLike[str]],
    quiet: bool,
) -> str:
    """Run a subcommand in a process of its own, and return the directory that it wrote."""
    refuse_on_windows(f"`fedsiege.{arguments[0]}`")
    words = [f"{key}={as_yaml(value)}" for key, value in (overrides or {}).items()]
    command = [sys.executable, "-P", "-m", "fedsiege", *arguments]
    command += [f"--plugin={os.fspath(plugin)}" for plugin in plugins]
    command += ["--", *([] if experiment is None else [os.fspath(experiment)]), *words]
    with tempfile.NamedTemporaryFile() as answer:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env={**os.environ, CALLER_VARIABLE: answer.name, CALLER_PID_VARIABLE: str(os.getpid())},
        ) as process:
            last = ""
            try:
                for last in process.stdout or ():
                    if not quiet:
                        print(last, end="", flush=True)
                process.wait()
            finally:
                process.terminate()
                process.wait()
        said = Path(answer.name).read_text("utf-8")
    if process.returncode == 0:
        return said
    failure = InputError if process.returncode == InputError.exit_status else RunError
    raise failure(said or f"the run ended with status {process.returncode}: {last.strip()}")


def as_yaml(value: Any) -> str:
    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return json.dumps(value, default=plain, ensure_ascii=False)
