"""Puts the sections together as report.html."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from ...core.errors import InputError
from ...core.files import replace_file
from ...lab.records.checks import checked, summary_of
from ...lab.records.flags import FLAGS, sentence
from ...lab.records.headline import caveats, figures, findings
from ...lab.records.privacy import privacy_of
from ...lab.records.stored import Row, StoredRun
from . import exports
from .charts import PDFS
from .comparison.cells import Cell
from .comparison.labels import attack_name
from .sections import Code, Reported, Section, modules


def write_page(path: Path, summary: Row) -> None:
    replace_file(path / "report.html", render_run(Reported(StoredRun(path), summary)).encode())


def run_files(stored: StoredRun) -> Iterator[tuple[str, bytes]]:
    """One run's page, its charts as PDF, and its records as CSV."""
    import pandas as pd

    run, pdfs = Reported(stored, summary_of(stored)), dict[str, list[bytes]]()
    page = render_run(run, pdfs)
    for section, charts in pdfs.items():
        for number, pdf in enumerate(charts, 1):
            yield f"{section}-{number}.pdf", pdf
    for name, rows in (("rounds", run.rounds), ("updates", run.updates)):
        frame = pd.json_normalize(rows).astype(object)
        records = frame.where(frame.notna(), None).to_dict("records")
        yield f"{name}.csv", exports.as_csv(records).encode()
    yield "report.html", page.encode()


def render_run(run: Reported, pdfs: dict[str, list[bytes]] | None = None) -> str:
    """An unfinished run has an empty summary, and is shown as far as it has come."""
    config, manifest = run.stored.config, run.stored.manifest
    sections, notes = [], [*_standing(run), *manifest.get("warnings", ())]
    if methods := Cell({}, run.stored).outdated:
        notes.append(f"{sentence('outdated')} Changed since: {', '.join(methods)}.")
    for name, module in modules().items() if run.rounds else ():
        token = PDFS.set(None if pdfs is None else pdfs.setdefault(name, []))
        try:
            if found := module.section(run):
                sections.append(found)
        except InputError as error:  # such as a plugin that is not loaded
            notes.append(f"The section '{name}' is left out: {error}")
        finally:
            PDFS.reset(token)
    clients, count = config["clients"], len(manifest.get("attackers", ()))
    last = run.rounds[-1]["round"] if run.rounds else 0
    subtitle = [
        f"{config['task']['dataset']['name']}, {config['task']['model']['name']}",
        f"{clients['population']} clients, {clients['per_round']} a round",
        f"{count} attacking with {attack_name(run.stored)}" if count else "no attack",
        f"defended by {' + '.join(stage['name'] for stage in config['defense'])}",
        f"round {last} of {config['rounds']}",
    ]
    evaluated = next((row for row in reversed(run.rounds) if "asr" in row), {})
    return render(
        title=run.stored.path.absolute().name,
        subtitle=" · ".join(subtitle),
        figures=figures(run.summary or evaluated | privacy_of(evaluated), bool(run.attacked)),
        findings=findings(run.summary),
        caveats=notes,
        sections=[*sections, _provenance(run.stored)],
    )


def render(**content: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["cell"] = _cell
    page = environment.get_template("page.html").render(**content)
    return re.sub("[\ud800-\udfff]", "\ufffd", page)  # a file's name need not be UTF-8


def _standing(run: Reported) -> list[str]:
    if run.summary:
        return caveats(run.summary)
    fallbacks = sum(row["fallback"] is not None for row in run.rounds)
    found = checked({"fallback_rounds": fallbacks}, run.stored, run.rounds)
    oracles = [f"Oracle: {oracle}." for oracle in run.stored.manifest.get("oracles", ())]
    return [
        "Unfinished: the figures are those of the last round that was evaluated.",
        *(sentence(name, found) for name, flag in FLAGS.items() if found.get(flag.count or "")),
        *oracles,
        *["This run is a replay of recorded arrivals."] * ("replay" in run.stored.manifest),
    ]


def _provenance(run: StoredRun) -> Section:
    manifest = run.manifest
    hardware, versions = manifest["hardware"], manifest["versions"]
    machine = (
        f"Server: {hardware['cores']} cores, {hardware['system']}, defenses on "
        f"{manifest.get('device')}. {', '.join(f'{k} {v}' for k, v in versions.items())}."
    )
    code = [f"Plugin {p['name']}: SHA-256 {p['sha256']}." for p in manifest.get("plugins", ())]
    config = Code((run.path / "experiment.yaml").read_text("utf-8"))
    return Section("Experiment", [machine, *code, config])


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    return "–" if value is None else str(value)
