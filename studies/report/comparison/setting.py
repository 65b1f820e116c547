"""The task and the threat that a table's runs share, in words for its caption."""

from collections.abc import Iterable
from pathlib import PurePath

from ....lab.records.stored import StoredRun
from .cells import Cell
from .labels import attack_name

SMOKE_TESTS = ("digits", "mnist")
"""Datasets so easy that they do not rank defenses as harder ones do."""


def shared_setting(cells: Iterable[Cell]) -> str:
    """What varies between the runs is left to the table's own labels."""
    facts = [_facts(cell.run) for cell in cells if cell.run]
    names = dict.fromkeys(name for one in facts for name in one)
    found = ({one[name] for one in facts if name in one} for name in names)
    shared = [values.pop() for values in found if len(values) == 1]
    return f"Task: {', '.join(shared)}." if shared else ""


def attack_window(run: StoredRun) -> tuple[int, int] | None:
    """Its first and last rounds, as far as the run goes."""
    attack, last = run.config["attack"], run.config["rounds"]
    if not attack["fraction"] or attack["start"] > last:
        return None
    return attack["start"], min(attack["stop"] or last, last)


def _facts(run: StoredRun) -> dict[str, str]:
    config = run.config
    task, clients = config["task"], config["clients"]
    dataset, model, partition = task["dataset"]["name"], task["model"], task["partition"]
    source = "a smoke test" if dataset in SMOKE_TESTS else PurePath(task["path"] or "").name
    alpha = f" (alpha {partition['alpha']})" if "alpha" in partition else ""
    found = {
        "dataset": f"{dataset} ({source})" if source and source != dataset else dataset,
        "model": str(model.get("id") or model["name"]),
        "partition": f"{partition['name']} split{alpha}",
        "population": f"{clients['population']} clients",
        "per_round": f"{clients['per_round']} a round",
        "rounds": f"{config['rounds']} rounds",
        "defense": f"the defense {'+'.join(stage['name'] for stage in config['defense'])}",
    }
    if (window := attack_window(run)) and (attackers := run.manifest.get("attackers")):
        found["attackers"] = f"{len(attackers)} attacker{'s' * (len(attackers) > 1)}"
        found["attack"] = f"the attack {attack_name(run)}"
        found["window"] = f"attacked in rounds {window[0]} to {window[1]}"
    return found
