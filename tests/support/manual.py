"""The code blocks of the README and docs/: reading them, checking them and running them.

A page's `bash` and `python` blocks run in order, in one empty folder. A comment on the line before
a block changes that: `<!-- file: NAME -->` saves it instead, and `<!-- needs: gpu -->` leaves it
checked but not run. As a script, this file is a `fedsiege` that shrinks each experiment.
"""

import ast
import importlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("benchmarks/**/README.md")),
]
NEEDS = {"gpu", "docker", "cluster", "download", "data", "peer", "install", "checkout", "hours"}

_BLOCK = re.compile(r"(?ms)^(?:<!-- *(\w+): *(.+?) *-->\n+)?```(\w*)\n(.*?)^```$")
_SHRUNK = ("run", "sweep", "audit")
_SHIPPED = ("examples", "benchmarks", "deploy", "tests")


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    file: str | None
    needs: frozenset

    def commands(self):
        """The words of each simple command, without the variables set before it."""
        for line in self.text.replace("\\\n", " ").splitlines():
            lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|>")
            lexer.whitespace_split = True
            words = []
            for word in (*lexer, ";"):
                if set(word) <= set(";&|>"):
                    if words:
                        yield words
                    words = []
                elif words or not re.match(r"[A-Z_]+=|(do|then|time)$", word):
                    words.append(word)

    @property
    def runs(self):
        """A long experiment can be shrunk, and a long benchmark cannot."""
        if self.file or self.language not in ("bash", "python"):
            return False
        shrinks = self.language == "bash" and all(
            words[0] == "fedsiege" and words[1] in _SHRUNK for words in self.commands()
        )
        return not self.needs or (self.needs == {"hours"} and shrinks)


def blocks(page):
    for kind, value, language, text in _BLOCK.findall(page.read_text("utf-8")):
        needs = frozenset(re.split(r", *", value) if kind == "needs" else ())
        assert needs <= NEEDS, f"{page.name}: unknown needs {set(needs - NEEDS)}"
        assert language not in ("sh", "shell", "console", "py"), f"{page.name}: use bash or python"
        yield Block(language, text, value if kind == "file" else None, needs)


def check_page(page):
    """Changes the working directory's files and the registries, so give it a process of its own."""
    for block in _in_order(page):
        if block.language == "python":
            _check_imports(block.text)
        elif block.language == "bash" and not block.file:
            subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
            for words in block.commands():
                print("checking:", shlex.join(words), flush=True)
                _check_command(words, block)


def run_page(page):
    Path("bin").mkdir()
    Path("bin/fedsiege").write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{__file__}" "$@"\n')
    Path("bin/fedsiege").chmod(0o755)
    folders = [Path("bin").absolute(), Path(sys.executable).parent, os.environ["PATH"]]
    os.environ["PATH"] = os.pathsep.join(map(str, folders))
    os.environ["FEDSIEGE_OVERRIDES"] = "rounds=4"
    names = {"__name__": "__main__"}
    for block in _in_order(page):
        if block.runs:
            print("running:", block.text, flush=True)
            if block.language == "bash":
                subprocess.run(["bash", "-euo", "pipefail", "-c", block.text], check=True)
            else:
                exec(compile(block.text, page.name, "exec"), names)  # noqa: S102


def _in_order(page):
    for name in _SHIPPED:
        Path(name).symlink_to(ROOT / name)
    for block in blocks(page):
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text, "utf-8")
        yield block


def _check_imports(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("fedsiege"):
            module = importlib.import_module(node.module)
            for alias in node.names:
                lazy = alias.name in getattr(module, "_HOMES", ())
                if not lazy and not hasattr(module, alias.name):
                    importlib.import_module(f"{node.module}.{alias.name}")


def _check_command(words, block):
    for word in words:
        if word.startswith(tuple(f"{name}/" for name in _SHIPPED)):
            assert list(ROOT.glob(word.partition("::")[0])), f"{word} does not exist"
    if words[0] == "make":
        targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        assert {word for word in words[1:] if word[0] != "-" and "=" not in word} <= set(targets)
    if Path(words[0]).name != "fedsiege" or "--help" in words or any("$" in w for w in words):
        return
    from fedsiege.cli.arguments import experiment_words, load_plugins
    from fedsiege.lab.config.loading import load_experiment
    from fedsiege.studies.sweeps.plan import make_cells

    command, context = _parse(words[1:])
    given = context.params
    load_plugins([file for file in given.get("plugin") or () if os.path.exists(file)])
    if command.name in ("run", "server", "overhead"):
        source, overrides = experiment_words(list(given["words"] or ()))
        is_stored = source and "/" in source and not source.endswith(".yaml")
        is_stored = is_stored or (source or "").startswith("runs/")
        if not is_stored and not (given.get("resume") and not source):
            load_experiment(source, overrides)
    elif command.name == "audit":
        from fedsiege.studies.audit.request import AuditRequest

        asked = given["defense"] or (), given["goal"], given["budget"], not given["no_tuning"]
        AuditRequest.read(*experiment_words(list(given["words"] or ())), *asked)
    elif command.name == "sweep":
        sweep = _sweep(given)
        load_plugins(sweep.plugins)
        points = sweep.points()
        make_cells(points[:: len(points) // 50 + 1])
    elif command.name == "list" and block.runs:
        command.invoke(context)


def _parse(words):
    import typer

    from fedsiege.cli.main import app

    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and words[0] in command.commands:
        command, words = command.commands[words[0]], words[1:]
    assert not hasattr(command, "commands") or words[0][0] == "-", f"no command {words[0]}"
    resilient = hasattr(command, "commands")
    return command, command.make_context(command.name, list(words), resilient_parsing=resilient)


def _sweep(given):
    from fedsiege.studies.sweeps.grid import read_sweep

    words = list(given["words"] or ())
    source = words.pop(0) if words and "=" not in words[0] else None
    return read_sweep(source, words, given["grid"] or ())


def _shrunk(words):
    from fedsiege.cli.arguments import experiment_words, load_plugins
    from fedsiege.lab.records.stored import StoredRun
    from fedsiege.lab.run.resuming import choose

    given = _parse(words)[1].params
    load_plugins(given["plugin"])
    if words[0] == "audit":
        runpy.run_path(Path(__file__).with_name("audits.py"))["small_budget"]()
        return [*words, "rounds=2", "attack.start=1", "attack.stop=null"]
    if words[0] == "sweep":
        sweep = _sweep(given)
        first = sweep.points()[0].labels
        kept = [
            w for w, before in zip(words, ["", *words], strict=False) if "--grid" not in (w, before)
        ]
        # A typed pair of defenses stays, since a later command may compare them.
        pair = [word for word in words if re.fullmatch(r"defense=\w+,\w+", word)]
        axes = [
            f"--grid={pair[0]}"
            if pair and axis == "defense"
            else f"--grid={axis}={json.dumps(value)}"
            for axis, value in first.items()
        ]
        pinned = {key for axis in sweep.axes.values() for one in axis.values() for key in one}
        small = {"pretrain": 1, "rounds": 5, "attack.start": 2, "attack.stop": None}
        return [
            *kept,
            *axes,
            *(f"{k}={json.dumps(v)}" for k, v in small.items() if k not in pinned),
        ]
    out = given["out"] and Path(given["out"])
    experiment, out = choose(*experiment_words(list(given["words"] or ())), out, given["resume"])
    earlier = [
        path for path in (out, experiment.init) if path and Path(path, "summary.json").exists()
    ]
    done = StoredRun(earlier[0]).summary["rounds"] if earlier else 0
    alone = ["clients.processes=1"] * (not experiment.timed)
    window = ["attack.start=2", "attack.stop=null"] * bool(experiment.attack.fraction)
    return [*words, f"rounds={done + 4}", *window, *alone]


if __name__ == "__main__":
    from fedsiege.cli.main import main

    if sys.argv[1] in _SHRUNK and "--help" not in sys.argv:
        sys.argv[1:] = _shrunk(sys.argv[1:])
    main()
