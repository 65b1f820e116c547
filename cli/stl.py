"""`stl`: try a rule on data before a defense relies on it."""

import json
import logging
from typing import Annotated

import typer

from ..core.errors import InputError
from .arguments import Plugins, load_plugins

log = logging.getLogger(__name__)

app = typer.Typer(help="Signal temporal logic.", no_args_is_help=True, rich_markup_mode=None)

_SITES_SHOWN = 10


@app.command()
def check(
    rule: Annotated[
        str,
        typer.Argument(metavar="RULE", help="""In original units: 'always("flow" >= 0)'."""),
    ],
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="A CSV file or a folder of them, a dataset's name, or an experiment.",
        ),
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE ...]",
            help="The dataset's options, such as time=Date client=Site; or an experiment's keys.",
        ),
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read the files as this dataset, not as csv.")
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Cut each series into traces of N rows; the horizon if unset and above 1.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    plugin: Plugins = None,
) -> None:
    """Say how often the data satisfies a rule, and warn if the rule is vacuous."""
    from ..defenses.stl.parser import parse_tree

    if steps is not None and steps < 1:
        raise InputError(f"--steps takes 1 or more, found {steps}.")
    parse_tree(rule)  # a mistake is shown before torch has loaded
    load_plugins(plugin)

    from ..studies.data.rule_check import check_rule

    found = check_rule(rule, data, words or (), dataset, steps)
    for note in found["notes"]:
        log.info("note: %s.", note)
    for warning in found["warnings"]:
        log.warning("%s", warning)
    if as_json:
        print(json.dumps(found, indent=1))
        return
    print(found["rule"])
    print(f"It passes {_share(found)}.")
    print(f"It holds throughout {found['traces_passed']:,} of {found['traces']:,} traces.")
    print(f"Its least robustness is {found['robustness']:.6g}, in the data's own units.")
    sites = sorted(found["sites"].items(), key=lambda s: s[1]["checks_passed"] / s[1]["checks"])
    if len(sites) > 1:
        print("By site, the worst first:")
        for name, counts in sites[:_SITES_SHOWN]:
            print(f"  {name!r:.60}: {_share(counts)}")
        if len(sites) > _SITES_SHOWN:
            print(f"  and {len(sites) - _SITES_SHOWN:,} more, which --json lists")


def _share(counts: dict[str, int]) -> str:
    passed, checks = counts["checks_passed"], counts["checks"]
    # Rounded down, so that 100% means every one.
    return f"{passed:,} of {checks:,} checks ({10_000 * passed // checks / 100:g}%)"
