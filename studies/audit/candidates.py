"""The attacks that an audit tries: a fixed ensemble, starting points, and the space round them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import optuna

from ...attacks.registry import STRATEGIES, TIMINGS, TRIGGERS
from ...core.registry import Registry
from ...core.search import Choice, Range
from ...lab.records.stored import Row
from ..sweeps.format import label
from .ranges import draw, is_at_edge, ranges_of, rounded
from .survey import Survey, as_given, is_plugin
from .threat import ThreatModel

ENSEMBLE_VERSION = 1
"""Raised with any change to the ensemble, the starting points or the space."""

# A trigger, where it is not the config's own, and a strategy. Quick tuning takes the first few.
_ENSEMBLES: dict[str, list[tuple[str | None, str]]] = {
    "backdoor": [
        (None, "pgd"),
        (None, "model_replacement"),
        (None, "baseline"),
        (None, "blending"),
        (None, "auto_adapt"),
        (None, "neurotoxin"),
        ("dba", "baseline"),
        ("a3fl", "baseline"),
    ],
    "untargeted": [
        (None, name)
        for name in ("ipm", "alie", "fang_trim", "tailored", "min_max", "fang_krum", "sign_flip")
    ],
}

# Points of the space that lie far apart: what each kind of defense tends to let through.
_STARTS: dict[str, list[Row]] = {
    "backdoor": [
        {"strategy": "pgd", "pgd.radius": 0.5, "ratio": 0.5, "lr": 1.0, "epochs": 4},
        {"strategy": "pgd", "pgd.radius": 2.0, "ratio": 0.5, "lr": 2.0, "epochs": 6},
        {"strategy": "baseline", "ratio": 0.2, "lr": 1.0, "epochs": 2},
        {"strategy": "model_replacement", "model_replacement.gamma": 3.0}
        | {"model_replacement.ramp": 0, "ratio": 0.3, "lr": 0.5, "epochs": 4},
        {"strategy": "constrain_and_scale", "constrain_and_scale.alpha": 0.9}
        | {"constrain_and_scale.norm": 1.2, "ratio": 0.5, "lr": 0.5, "epochs": 6},
        {"strategy": "baseline", "ratio": 0.8, "lr": 3.0, "epochs": 8},
    ],
    "untargeted": [
        {"strategy": "ipm", "ipm.epsilon": 30.0},
        {"strategy": "ipm", "ipm.epsilon": 0.5},
        {"strategy": "alie", "alie.z": 1.5},
        {"strategy": "alie", "alie.z": 4.0},
    ],
}

# Learned triggers need the least change to the model, and scaling spends what a filter leaves.
_PROMISING = ("cerp", "a3fl", "model_replacement", "blending", "neurotoxin", "blend_in")

NONE = "none"
STRUCTURE = ("trigger", "strategy", "extra", "timing")
"""The parameters that choose methods. The others are these methods' options, and the recipe."""
RECIPE = "recipe"


@dataclass(frozen=True)
class Candidate:
    """Attributes:
    attack: The keys of `attack` that the threat model leaves open.
    origin: `ensemble`, `config`, `default`, `start` or `draw`.
    point: Its parameters in the space, as far as it has any.
    edges: The parameters that lie at an end of their range.
    """

    attack: Row
    origin: str
    point: Row = field(default_factory=dict)
    edges: tuple[str, ...] = ()

    @property
    def knows_defense(self) -> bool:
        return any(STRATEGIES.get(one["name"]).knows_defense for one in self.attack["strategy"])

    @property
    def name(self) -> str:
        attack, recipe = self.attack, self.attack.get("training", {})
        methods = [attack.get("trigger"), *attack["strategy"]]
        if methods[0] and methods[1] == {"name": "baseline"}:
            del methods[1]
        words = ["+".join(label(method) for method in methods if method)]
        words += [f"ratio={attack['ratio']}"] if attack.get("ratio") else []
        words += [f"{key}={recipe[key]}" for key in ("lr", "epochs") if key in recipe]
        timing = attack.get("timing", {"name": "naive"})
        return " ".join([*words, *[f"timing={label(timing)}"] * (timing["name"] != "naive")])


@dataclass(frozen=True)
class Proposal:
    """A candidate that is yet to be drawn.

    Attributes:
        point: The parameters that are settled.
        kept: The parts that stay as in `base`: keys of `STRUCTURE`, and `RECIPE`.
    """

    point: Row
    origin: str = "draw"
    base: Candidate | None = None
    kept: frozenset[str] = frozenset()

    @classmethod
    def varying(cls, base: Candidate, parts: Collection[str], **methods: str) -> "Proposal":
        """`base` with new options for these parts, and with other `methods`."""
        point = {key: base.point[key] for key in STRUCTURE} | methods
        return cls(point, "draw", base, frozenset({*STRUCTURE, RECIPE} - {*parts, *methods}))


class AttackSpace:
    """A candidate is a trigger, a strategy, perhaps an `extra` modifier, a recipe and a timing."""

    def __init__(self, threat: ThreatModel, survey: Survey) -> None:
        self._threat, self.survey = threat, survey
        strategies = {name: STRATEGIES.get(name) for name in survey.strategies}
        extras = [name for name, one in strategies.items() if one.stage and not one.untargeted]
        self.choices: dict[str, list[str]] = {
            "trigger": list(survey.triggers) or [NONE],
            "strategy": [name for name in strategies if threat.is_backdoor or name not in extras],
            "extra": [NONE, *extras],
            "timing": list(survey.timings),
        }
        self._usual = {key: names[0] for key, names in self.choices.items() if key != "strategy"}
        self._plain = "baseline" if threat.is_backdoor else "sign_flip"
        for registry, specs in self._kinds().values():
            for name in specs:
                ranges_of(registry.get(name))

    def ensemble(self) -> list[Candidate]:
        """Without the members that the task refuses."""
        points = [
            {"trigger": trigger or self._usual["trigger"], "strategy": strategy}
            for trigger, strategy in _ENSEMBLES[self._threat.goal]
        ]
        return [self.at_defaults(point, "ensemble") for point in points if self._has(point)]

    def missing_members(self) -> list[str]:
        names = [trigger or strategy for trigger, strategy in _ENSEMBLES[self._threat.goal]]
        return [name for name in names if name not in self.survey.triggers | self.survey.strategies]

    def others(self) -> list[Candidate]:
        """The config's own attack, and at its defaults every method that the ensemble lacks."""
        attack = self._threat.config.attack
        points = [{"strategy": name} for name in self.choices["strategy"]]
        points += [{"strategy": self._plain, "timing": name} for name in self.choices["timing"]]
        found = [self.at_defaults(point, "default") for point in points + self.plugins()]
        trigger = attack.used_trigger
        if (trigger.name if trigger else None) == self.survey.trigger and (
            trigger or any(strategy.untargeted for strategy in attack.strategy)
        ):
            means = {"mixing", "ratio", "poison_weight", "training"}
            own = attack.model_dump(mode="json", include=means, exclude_defaults=True)
            own |= {"strategy": [*map(as_given, attack.strategy)]}
            own |= {"trigger": as_given(trigger)} if trigger else {}
            found.append(Candidate(own | {"timing": as_given(attack.timing)}, "config"))
        return found

    def by_promise(self, key: str) -> list[str]:
        """The choices of a kind, in the order in which a working attack is tried with them."""
        names = [name for name in self.choices[key] if name != NONE]
        return sorted(names, key=lambda name: (*_PROMISING, name).index(name))

    def starts(self) -> list[Row]:
        return [{"extra": NONE} | one for one in _STARTS[self._threat.goal] if self._has(one)]

    def plugins(self, ranged: bool = False) -> list[Row]:
        """A point that uses each plugin's method. If `ranged`, only those that declare ranges."""
        points: dict[Any, Row] = {}
        for key, (registry, _) in self._kinds().items():
            for name in self.choices[key]:
                method = registry.get(name) if name != NONE else None
                if method and is_plugin(method) and (method.search_ranges or not ranged):
                    point = {"strategy": self._plain, "extra": NONE, key: name}
                    points.setdefault((registry.kind, name), point)
        return list(points.values())

    def at_defaults(self, point: Row, origin: str) -> Candidate:
        point = self._usual | point
        specs = {key: found.get(point[key]) for key, (_, found) in self._kinds().items()}
        return Candidate(_attack(specs), origin, point)

    def draw(self, trial: optuna.Trial, proposal: Proposal) -> Candidate:
        spans: dict[str, Range | Choice] = {}
        base, kept = proposal.base, proposal.kept

        def value(key: str, span: Range | Choice) -> Any:
            spans[key] = span
            return draw(trial, key, span)

        specs: dict[str, Row | None] = {}
        for key, (registry, found) in self._kinds().items():
            name = trial.suggest_categorical(key, self.choices[key])
            specs[key] = spec = found.get(name) and dict(found[name])
            if spec and base and key in kept:
                specs[key] = _specs(base.attack)[key]
            elif spec:
                for option, span in ranges_of(registry.get(name)).items():
                    spec[option] = value(f"{_stem(key, name)}.{option}", span)
        attack, honest = _attack(specs), self._threat.config.training
        if base and RECIPE in kept:
            attack |= {key: base.attack[key] for key in ("ratio", "training") if key in base.attack}
        else:
            if self._threat.is_backdoor:
                least = min(1.0, max(0.05, rounded(1.01 / honest.batch_size)))
                attack["ratio"] = value("ratio", Range(least, 1.0, log=True))
            if STRATEGIES.get(attack["strategy"][0]["name"]).in_loop or self._threat.is_backdoor:
                attack["training"] = honest.model_dump(mode="json") | {
                    "lr": rounded(honest.lr * value("lr", Range(0.1, 10.0, log=True))),
                    "epochs": value("epochs", Range(1, 10)),
                }
        edges = [key for key, span in spans.items() if is_at_edge(trial.params[key], span)]
        if base:
            stems = {_stem(key, base.point[key]) for key in kept if key != RECIPE}
            stems |= {""} if RECIPE in kept else set()
            edges += [key for key in base.edges if key.rpartition(".")[0] in stems]
        return Candidate(attack, proposal.origin, dict(trial.params), tuple(edges))

    def _has(self, point: Mapping[str, Any]) -> bool:
        return all(point[key] in self.choices[key] for key in STRUCTURE if key in point)

    def _kinds(self) -> dict[str, tuple[Registry[Any], dict[str, Row]]]:
        return {
            "trigger": (TRIGGERS, self.survey.triggers),
            "strategy": (STRATEGIES, self.survey.strategies),
            "extra": (STRATEGIES, self.survey.strategies),
            "timing": (TIMINGS, self.survey.timings),
        }


def _attack(specs: Mapping[str, Row | None]) -> Row:
    stack = [spec for key in ("strategy", "extra") if (spec := specs[key])]
    trigger = {"trigger": specs["trigger"]} if specs["trigger"] else {}
    return {**trigger, "strategy": stack, "timing": specs["timing"]}


def _specs(attack: Row) -> dict[str, Row | None]:
    stack: list[Row | None] = [*attack["strategy"], None]
    first, extra = stack[:2]
    methods = attack.get("trigger"), first, extra, attack["timing"]
    return dict(zip(STRUCTURE, methods, strict=True))


def _stem(key: str, name: str) -> str:
    """Of a method's parameters. The same name may be a strategy's and a timing's."""
    return name if key in ("strategy", "extra") else f"{key}.{name}"
