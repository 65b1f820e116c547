"""Arguments and flags that several commands share."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError


def flag(name: str, help: str, metavar: str | None = None) -> Any:
    """An option that can also be set as FEDSIEGE_<NAME>."""
    variable = f"FEDSIEGE_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", help=help, metavar=metavar, envvar=variable)


Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PRESET|FILE] [KEY=VALUE ...]",
        help="The experiment (quickstart if none), and changes to it such as attack.fraction=0.",
    ),
]
Out = Annotated[
    Path | None, flag("out", "The run directory; a new one under ./runs if unset.", "DIR")
]
Resume = Annotated[bool, flag("resume", "Continue the run there, or start it if there is none.")]
Listen = Annotated[str, flag("listen", "Where clients dial. Port 0 picks a free one.", "HOST:PORT")]
Metrics = Annotated[str, flag("metrics", "Where Prometheus scrapes /metrics.", "HOST:PORT")]
TokenFile = Annotated[
    Path | None, flag("token-file", "Holds the join token; or set FEDSIEGE_TOKEN.", "FILE")
]
TlsCert = Annotated[Path | None, flag("tls-cert", "This side's certificate, in PEM.", "FILE")]
TlsKey = Annotated[Path | None, flag("tls-key", "That certificate's private key.", "FILE")]
TlsCa = Annotated[
    Path | None, flag("tls-ca", "The authority behind the other side's certificate.", "FILE")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE",
        help="A Python file of your own methods; may be repeated. Or set FEDSIEGE_PLUGIN.",
    ),
]
Cluster = Annotated[
    str | None, flag("cluster", "Run on the Ray cluster at this HOST:PORT, or auto.", "ADDRESS")
]
TensorBoard = Annotated[bool, flag("tensorboard", "Also write TensorBoard events.")]


def load_plugins(files: list[Path] | None) -> None:
    from ..core import plugins

    plugins.add(files or ())
    plugins.load()


def experiment_words(words: list[str] | None) -> tuple[str | None, list[str]]:
    """The preset or file, and the overrides. The command line's come after the environment's."""
    words, source = list(words or ()), os.environ.get("FEDSIEGE_EXPERIMENT") or None
    if words and ("=" not in words[0] or os.path.exists(words[0])):
        source = words.pop(0)
    try:
        return source, [*shlex.split(os.environ.get("FEDSIEGE_OVERRIDES", "")), *words]
    except ValueError as error:
        raise InputError(f"FEDSIEGE_OVERRIDES cannot be split into words: {error}.") from None
