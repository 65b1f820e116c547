"""The `fedsiege` command as real processes, and a view of the run directory that they write."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE = 200

# Importing torch takes seconds, so processes are forked from one that has done it.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "fedsiege.cli.main",
        "fedsiege.lab.engines.processes.launcher",
        "fedsiege.lab.engines.processes.behaviour",
    ]
)


def until(condition, what="a condition", timeout=PATIENCE):
    """Poll until `condition` gives something true, and return that."""
    end = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < end, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return found


def _command(words, environment, folder, log, setup):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    if setup:
        setup()
    from fedsiege.cli.main import main

    sys.argv = ["fedsiege", *words]
    main()


class Command:
    """One `fedsiege ...` in a session of its own.

    `fresh` starts a new interpreter, as a shell would. `setup` is an importable function that a
    forked process calls first.
    """

    def __init__(self, words, folder, log, env=None, fresh=False, setup=None):
        words, environment = [str(word) for word in words], {**os.environ, **(env or {})}
        self._log = log
        log.touch()
        if fresh:
            with log.open("ab") as output:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "fedsiege", *words],
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            self.poll = process.poll
        else:
            process = _FORKS.Process(target=_command, args=(words, environment, folder, log, setup))
            process.start()
            self.poll = lambda: process.exitcode
        self.pid = process.pid

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait(self, timeout=PATIENCE):
        until(lambda: self.poll() is not None, f"the end of {self._log}", timeout)
        return self.poll()

    def succeeds(self, timeout=PATIENCE):
        assert self.wait(timeout) == 0, self.output
        return self

    def refuses(self, status=2):
        """The one error message of a command that must fail."""
        assert self.wait() == status, self.output
        assert "Traceback" not in self.output and self.output.count("error: ") == 1, self.output
        return self.output.partition("error: ")[2]

    def until(self, condition, what="a condition", timeout=PATIENCE):
        """Like `until`, but it fails at once if this command ends first."""

        def check():
            ended, found = self.poll() is not None, condition()
            assert found or not ended, f"it ended before {what}:\n{self.output}"
            return found

        return until(check, what, timeout)

    def signal(self, number):
        os.kill(self.pid, number)

    def family(self):
        """The live processes that it started, itself included, even if it has died."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        if self.poll() is None:
            with suppress(ProcessLookupError):
                self.signal(signal.SIGKILL)
        self.wait()


class Folder:
    """A run directory, which may still be growing."""

    def __init__(self, path):
        self.path = Path(path)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def rows(self, name, /, **where):
        path = self.path / f"{name}.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        rows = (json.loads(line, parse_constant=_not_json) for line in lines)
        return [row for row in rows if where.items() <= row.items()]

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text(), parse_constant=_not_json)

    @property
    def model(self):
        return (self.path / "model.safetensors").read_bytes()


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")


class Site:
    """Starts commands in one folder, and ends whatever is left of them."""

    def __init__(self, folder):
        self.folder = folder
        self._commands = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for command in self._commands:
            command.end()

    def start(self, *words, **how):
        log = self.folder / f"{len(self._commands)}-{words[0]}.log"
        self._commands.append(Command(words, self.folder, log, **how))
        return self._commands[-1]

    def out(self, name="run"):
        return Folder(self.folder / name)

    def run(self, *words, out="run", **how):
        """`fedsiege run` to its end, with no report unless `report=true` is among the words."""
        self.start("run", *_unreported(words), "--out", out, **how).succeeds()
        return self.out(out)

    def server(self, *words, out="run", listen="127.0.0.1:0", **how):
        """`fedsiege server`, once it listens. It has `.out`, `.address` and `.metrics`."""
        folder = self.out(out)
        before = len(folder.rows("events", event="listening"))
        server = self.start("server", *_unreported(words), "--out", out, "--listen", listen, **how)
        event = server.until(lambda: folder.rows("events", event="listening")[before:], "a port")[0]
        server.out, server.address, server.metrics = folder, event["address"], event["metrics"]
        return server

    def client(self, server, *words, **how):
        return self.start("client", "--server", server.address, *words, **how)

    def clients(self, server, count, *words, **how):
        return [self.client(server, "--id", place, *words, **how) for place in range(count)]


def _unreported(words):
    return words if "report=true" in words else (*words, "report=false")
