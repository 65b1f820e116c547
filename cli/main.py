"""The `fedsiege` command. Each subcommand imports what it needs, so that `--help` is quick."""

import json
import os
import sys
import traceback
from typing import Annotated

import typer

from ..core import process
from ..core.errors import FedsiegeError
from ..core.systems import refuse_on_windows
from . import audit, caller, clock, data, federation, report, stl, sweeps, terminal
from .arguments import Plugins, load_plugins
from .streams import protect_streams

app = typer.Typer(
    help="Attacks and defenses in federated learning, on real processes and a real clock.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(federation.run)
app.command()(federation.server)
app.command()(federation.client)
app.command()(sweeps.sweep)
app.command()(audit.audit)
app.command()(report.report)
app.command()(clock.replay)
app.command()(clock.overhead)
app.command()(data.data)
app.add_typer(stl.app, name="stl")


@app.callback()
def _check_system(context: typer.Context) -> None:
    if context.invoked_subcommand not in ("data", "list", "report", "stl"):
        refuse_on_windows(f"`fedsiege {context.invoked_subcommand}`")


@app.command("list")
def list_methods(
    name: Annotated[str | None, typer.Argument(help="A method or preset to describe.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the names as JSON.")] = False,
    plugin: Plugins = None,
) -> None:
    """Name the datasets, models, attacks, defenses and presets, or describe one."""
    from ..lab import catalogue

    load_plugins(plugin)
    if name is not None:
        print(catalogue.describe(name))
    elif as_json:
        print(json.dumps(catalogue.names(), indent=1))
    else:
        terminal.print_lists(catalogue.names())
        print("\nDefenses under secure_sum")
        terminal.print_lists(catalogue.secure_sum_survivors())


def main() -> None:
    process.tune()
    protect_streams()
    terminal.show_logs()
    status = 0
    try:
        app(prog_name="fedsiege")
    except SystemExit as ended:
        status = int(ended.code or 0)
    except FedsiegeError as error:
        status = error.exit_status
        caller.tell(str(error))
        print(f"error: {error}", file=sys.stderr)
    except Exception:  # noqa: BLE001 - a bug: show it, and still leave through the exit below
        status = 1
        traceback.print_exc()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)  # a thread may be deep in training, and torch is slow to tear down
