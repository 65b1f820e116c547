"""What attacks cost their clients, beside honest work on the same shard and model."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from ..attacks.registry import STRATEGIES, TRIGGERS
from ..core.errors import InputError, RunError, suggest
from ..core.files import replace_file
from ..core.options import Role
from ..core.packing import State
from ..federation.plan import Sampled
from ..lab.config.experiment import Experiment
from ..lab.config.loading import load_experiment
from ..lab.config.roles import defaults
from ..lab.config.yaml_text import parse_yaml
from ..lab.engines.choice import run_experiment
from ..lab.engines.hosting import Hosting
from ..lab.records.contention import contention, figure
from ..lab.records.rows import RoundRecords
from ..lab.records.stored import Row, StoredRun
from ..lab.run.parts import build_parts
from ..lab.run.planner import Invited, Planner
from .report.exports import as_csv
from .report.intervals import half_width
from .sweeps.executor import in_own_process

log = logging.getLogger(__name__)

PAPER_ATTACKS = ("static", "neurotoxin", "iba", "chameleon", "anticipate", "a3fl")
COLUMNS = {
    "latency_s": "Latency",
    "cpu_s": "CPU",
    "wait_s": "Coalition wait",
    "bytes": "Bytes",
    "peak_rss_bytes": "Peak RSS",
    "peak_vram_bytes": "Peak VRAM",
}

_WARM_UP = ("warm honest", "warm honest", "warm attack")


@dataclass(frozen=True)
class Measurement:
    """One attack's rounds: a warm-up, honest and hostile ones by turns, then with a colluder."""

    name: str
    experiment: Experiment
    client: int
    repeats: int

    @property
    def script(self) -> list[str]:
        return [*_WARM_UP, *["honest", "attack"] * self.repeats, *["pair"] * self.repeats]


def measure(
    source: str | None,
    overrides: Sequence[str],
    attacks: Sequence[str],
    client: int,
    repeats: int,
    out: Path,
) -> list[Row]:
    """A row for each attack. Call it in a process that has not computed or dialled: it forks."""
    if not 2 <= repeats <= 1000:
        raise InputError(f"--repeats takes 2 to 1000, as an interval needs two; found {repeats}.")
    measurements = [
        _measurement(source, overrides, name, client, repeats) for name in dict.fromkeys(attacks)
    ]
    in_own_process(_check, measurements)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot use {out}: {error.strerror}.") from None
    rows = []
    for number, measurement in enumerate(measurements, 1):
        log.info("[%d/%d] %s", number, len(measurements), measurement.name)
        folder = (
            out / f"{number}-{re.sub(r'[^A-Za-z0-9_+]+', '-', measurement.name).strip('-'):.60}"
        )
        in_own_process(_run, measurement, folder)
        rows.append(compare(measurement, StoredRun(folder)))
        replace_file(out / "overhead.csv", as_csv(rows).encode())
    return rows


def compare(measurement: Measurement, run: StoredRun) -> Row:
    """Means of the ratios between neighbouring rounds, which see the machine in the same state."""
    by_kind: dict[str, list[Row]] = {kind: [] for kind in measurement.script}
    for row in run.rows("updates"):
        if row["latency_s"] is None:
            raise RunError(
                f"{measurement.name}: no update came in round {row['round']}: {row['reason']}"
            )
        kind = measurement.script[row["round"] - 1]
        if (row["client"] == measurement.client) != (kind == "pair"):
            by_kind[kind].append(row)
    honest, attack = by_kind["honest"], by_kind["attack"]
    found: Row = {
        "attack": measurement.name,
        "samples": run.manifest["samples"][measurement.client],
    }
    for name in COLUMNS:
        ours, theirs = [_cost(row, name) for row in attack], [_cost(row, name) for row in honest]
        if name == "wait_s":  # an honest client never waits, so its latency is the yardstick
            ours = [_cost(row, name) for row in by_kind["pair"]]
            ours += [0.0] * (len(honest) - len(ours))
            theirs = [row["latency_s"] for row in honest]
        elif name == "peak_rss_bytes":  # a process's peak never falls once it has attacked
            theirs = [_cost(by_kind["warm honest"][-1], name)] * len(attack)
        pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a is not None and b]
        ratios = [a / b for a, b in pairs]
        measured = len(ratios) > 1
        found |= {
            name: fmean(a for a, _ in pairs) if measured else None,
            f"{name}.honest": fmean(b for _, b in pairs) if measured else None,
            f"{name}.ratio": fmean(ratios) if measured else None,
            f"{name}.interval": half_width(ratios),
        }
    return found | {"contended": contention([*honest, *attack])["contended"]}


def as_table(rows: Sequence[Row]) -> str:
    """Markdown, which reads well in a terminal too."""

    def ratio(row: Row, name: str) -> str:
        value, half = row[f"{name}.ratio"], row[f"{name}.interval"]
        if value is None:
            return "-"
        places = 0 if value >= 100 else 1 if value >= 10 else 2
        return f"{value:.{places}f} ± {half:.{places}f}"

    lines = [["Attack", "Seconds", "Honest", *COLUMNS.values()]]
    for row in rows:
        name = row["attack"].replace("|", r"\|") + " (contended)" * bool(row["contended"])
        seconds = [f"{row[key]:.3g}" for key in ("latency_s", "latency_s.honest")]
        lines.append([name, *seconds, *(ratio(row, column) for column in COLUMNS)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    return (
        f"{table}\n\nRatios to an honest round on the same {rows[0]['samples']} samples, with 95% "
        "intervals.\nThe wait is a follower's, over the honest latency. A dash was not measurable."
    )


class ScriptedPlanner(Planner):
    """Invites one client at a time and admits nothing, so every round starts from one model."""

    def __init__(self, measurement: Measurement) -> None:
        self._measurement, self._colluders_wait = measurement, True

    def invite(self, round: int, sampled: Sampled, memory: State) -> Invited:
        kind, client = self._measurement.script[round - 1], self._measurement.client
        if kind == "pair":
            pair = [client, client + 1] if self._colluders_wait else []
            return Invited(pair, pair, admit=())
        return Invited([client], [client] if kind.endswith("attack") else [], admit=())

    def records(self, round: int, measured: RoundRecords) -> RoundRecords:
        if len(measured.updates) > 1:
            self._colluders_wait = bool(measured.updates[1]["self_reported"].get("wait_s"))
        return measured


def _measurement(
    source: str | None, overrides: Sequence[str], name: str, client: int, repeats: int
) -> Measurement:
    base = load_experiment(source, overrides)
    if base.clients.population == "auto" or not 0 <= client < base.population - 1:
        raise InputError(
            f"--client {client} and the next id, its colluder, must both be among "
            f"clients.population={base.clients.population}. Change either."
        )
    # A run's weights alone, since its count of rounds must not carry on.
    is_run = base.init and Path(base.init).is_dir()
    fixed: dict[str, Any] = {
        "attack": _attack_changes(name),
        "attack.fraction": 1,
        "attack.attackers": [client, client + 1],
        "attack.start": 1,
        "attack.stop": None,
        "rounds": len(Measurement(name, base, client, repeats).script),
        "init": str(Path(base.init or "") / "model.safetensors") if is_run else base.init,
        **defaults(Role.RACE),
        **dict.fromkeys(("evaluate_every", "checkpoint_every", "replay")),
        "engine": "processes",
        "clients.processes": 2,
        "report": False,
    }
    words = [f"{key}={json.dumps(value)}" for key, value in fixed.items()]
    return Measurement(name, load_experiment(source, [*overrides, *words]), client, repeats)


def _attack_changes(name: str) -> dict[str, Any]:
    """`a3fl+pgd` names a trigger and a strategy. A YAML mapping gives any keys of `attack`."""
    if name.lstrip().startswith("{"):
        return dict(parse_yaml(name, "--attack"))
    changes: dict[str, Any] = {}
    for part in map(str.strip, name.split("+")):
        if part in TRIGGERS.names() and "trigger" in changes:
            raise InputError(f"--attack {name}: an attack has one trigger. List them apart.")
        if part in TRIGGERS.names():
            changes["trigger"] = part
        elif part in STRATEGIES.names():
            changes.setdefault("strategy", []).append(part)
        else:
            known = [*TRIGGERS.names(), *STRATEGIES.names()]
            raise InputError(
                f"--attack: '{part}' is no trigger or strategy. {suggest(part, known)}"
            )
    return changes


def _cost(row: Row, name: str) -> float | None:
    report = row["self_reported"]
    if name == "bytes":
        return sum(figure(report, f"bytes_{way}") or 0 for way in ("down", "up", "coalition"))
    return figure(row if name == "latency_s" else report, name)


def _check(measurements: Sequence[Measurement]) -> None:
    for measurement in measurements:
        if build_parts(measurement.experiment).attack.omniscient:
            raise InputError(
                f"--attack {measurement.name}: an omniscient attacker needs honest clients "
                "beside it, and these run one at a time. Use the colluders' knowledge."
            )


def _run(measurement: Measurement, folder: Path) -> None:
    logging.getLogger("fedsiege").setLevel(logging.ERROR)  # no round has an update, by design
    run_experiment(
        measurement.experiment, folder, True, Hosting(planner=ScriptedPlanner(measurement))
    )
