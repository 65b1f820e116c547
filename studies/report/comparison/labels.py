"""What tells separate runs apart, from what they stored and with no plugin loaded."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ....lab.records.stored import StoredRun
from ...sweeps.format import label


def attack_name(run: StoredRun) -> str:
    attack = run.config["attack"]
    if not attack["fraction"]:
        return "clean"
    trigger = attack["trigger"] if run.manifest.get("uses_trigger", True) else None
    names = [part["name"] for part in (trigger, *attack["strategy"]) if part]
    return "+".join([name for name in names if name != "baseline"] or names)


def has_time_limit(run: StoredRun) -> bool:
    return any(run.config["admission"][key] for key in ("deadline", "keep_fastest", "earliest"))


def is_timed(run: StoredRun) -> bool:
    return has_time_limit(run) or bool(run.config.get("asynchronous"))


def run_labels(runs: list[StoredRun]) -> list[dict[str, str]]:
    """Every setting in which runs differ shows in a label, so that only seeds are ever averaged."""
    settings = [run_settings(run) for run in runs]
    values: dict[str, set[str]] = defaultdict(set)
    for key, value in (pair for one in settings for pair in one.items()):
        values[key].add(value)
    # The attacker's recipe lists only what was changed, so a key that is absent differs too.
    for key in [key for key in values if key.startswith("attack.training.")]:
        values[key] |= {one.get(key, "") for one in settings if "attack.fraction" in one}
    varied = [key for key in values if len(values[key]) > 1]

    def named(name: str, section: str, own: dict[str, str]) -> str:
        keys = [key for key in varied if key.startswith(f"{section}.") and key in own]
        options = ", ".join(f"{key.removeprefix(f'{section}.')}={own[key]}" for key in keys)
        return f"{name} ({options})" if options else name

    others = [key for key in varied if not key.startswith(("attack.", "defense."))]
    found = [
        {
            "attack": named(attack_name(run), "attack", own),
            "defense": named("+".join(s["name"] for s in run.config["defense"]), "defense", own),
            **{key: own.get(key, "none") for key in others},
            "seed": str(run.config["seed"]),
        }
        for run, own in zip(runs, settings, strict=True)
    ]
    # A repeat or a replay is no further seed.
    times = Counter(tuple(labels.values()) for labels in found)
    names = Counter(run.path.name for run in runs)
    for run, labels in zip(runs, found, strict=True):
        if times[tuple(labels.values())] > 1:
            labels["defense"] += f" [{run.path.name if names[run.path.name] == 1 else run.path}]"
    return found


def run_settings(run: StoredRun) -> dict[str, str]:
    """What decides its results, apart from the seed."""
    from ....lab.config.releases import revisions
    from ....lab.config.roles import incidental
    from ....lab.records.provenance import as_given

    config, manifest = as_given(run), run.manifest
    ignored = (incidental(is_timed(run)) | {"seed", "init", "replay"}) - {"task.path"}
    attack = config.pop("attack")
    if attack["fraction"]:
        config["attack"] = attack | {"trigger": [attack["trigger"]] if attack["trigger"] else []}
    found = {key: label(value) for key, value in _flat(config) if key not in ignored}
    found["init"] = _start(run)
    if origin := manifest.get("init_digest"):
        found["init settings"] = origin[:8]
    for method in revisions(run.config):
        section = "defense" if method.startswith("defense") else "attack"
        found[f"{section}.revision of {method}"] = str(manifest.get("revisions", {}).get(method, 1))
    codes = manifest.get("plugin_methods", {})
    return found | {f"defense.code of {method}": digest[:8] for method, digest in codes.items()}


def _start(run: StoredRun) -> str:
    init = run.config["init"]
    first = next(run.rows("rounds"), {"round": 1})["round"]
    return "none" if init is None else f"round {first - 1}" if first > 1 else init


def _lists_methods(node: Any) -> bool:
    is_list = isinstance(node, list) and bool(node)
    return is_list and all(isinstance(one, dict) and "name" in one for one in node)


def _flat(node: Any, prefix: str = "") -> Iterable[tuple[str, Any]]:
    """A listed method's options go under its name, as in `defense.krum.f`."""
    if _lists_methods(node):
        counts: Counter[str] = Counter()
        for one in node:
            counts[one["name"]] += 1
            name = one["name"] + "'" * (counts[one["name"]] - 1)
            yield from _flat({k: v for k, v in one.items() if k != "name"}, f"{prefix}{name}.")
    elif isinstance(node, dict):
        yield prefix.rstrip("."), "set"  # which another run may have as null
        for key, value in node.items():
            yield from _flat(value, f"{prefix}{key}.")
    else:
        yield prefix.rstrip("."), node
