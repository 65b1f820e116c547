"""Puts the sections together as report.html."""

from pathlib import Path
from typing import Any

import jinja2

from ...core.files import replace_file
from ..headline import caveats, figures
from ..stored import Row, StoredRun
from .sections import Code, Reported, Section, modules


def write_report(path: Path, summary: Row) -> None:
    replace_file(path / "report.html", render_run(Reported(StoredRun(path), summary)).encode())


def render_run(run: Reported) -> str:
    experiment, manifest = run.experiment, run.stored.manifest
    sections = [found for module in modules().values() if (found := module.section(run))]
    config = (run.stored.path / "experiment.yaml").read_text("utf-8")
    hardware, versions = manifest["hardware"], manifest["versions"]
    machine = (
        f"Server: {hardware['cores']} cores, {hardware['system']}, defenses on "
        f"{manifest.get('device')}. {', '.join(f'{k} {v}' for k, v in versions.items())}."
    )
    sections.append(Section("Experiment", [machine, Code(config)]))
    attack, count = experiment.attack, len(manifest.get("attackers", ()))
    parts = [part.name for part in (attack.used_trigger, *attack.strategy) if part]
    subtitle = [
        f"{experiment.task.dataset.name}, {experiment.task.model.name}",
        f"{experiment.clients.population} clients, {experiment.clients.per_round} a round",
        f"{count} attacking with {' + '.join(parts)}" if count else "no attack",
        f"defended by {' + '.join(stage.name for stage in experiment.defense)}",
        f"round {run.summary['rounds']} of {experiment.rounds}",
    ]
    return render(
        title=run.stored.path.absolute().name,
        subtitle=" · ".join(subtitle),
        figures=figures(run.summary),
        caveats=[*caveats(run.summary), *manifest.get("warnings", ())],
        sections=sections,
    )


def render(**content: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["cell"] = _cell
    return environment.get_template("page.html").render(**content)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    return "–" if value is None else str(value)
