"""What every trigger and strategy promises, alone and in every pair."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from fedsiege.attacks.base import Trigger
from fedsiege.attacks.registry import STRATEGIES, TRIGGERS
from fedsiege.core.errors import InputError
from fedsiege.core.search import Choice
from fedsiege.core.task import Shard
from fedsiege.testing.attacks import STRATEGY_CHECKS, TRIGGER_CHECKS, stamps_a_valid_copy

SHORT = {
    "a3fl": {"passes": 2, "unlearn_epochs": 1},
    "iba": {"passes": 1},
    "edge_case": {"samples": 20},
    "rare_word": {"text": "pasta"},
    "sentence": {"text": "I watched this movie"},
    "distributed_words": {"text": "pasta tastes delicious"},
    "anticipate": {"horizon": 2},
    "chameleon": {"epochs": 1},
    "layerwise": {"max_epochs": 1},
    "three_d_fed": {"mask_steps": 2},
}


def built_in(registry, *folders):
    starts = tuple(f"fedsiege.attacks.{folder}." for folder in folders)
    return [name for name in registry.names() if registry.get(name).__module__.startswith(starts)]


def short(name):
    return {"name": name, **SHORT.get(name, {})}


ALL_TRIGGERS = built_in(TRIGGERS, "triggers")
BACKDOORS = built_in(STRATEGIES, "strategies")
ALL_STRATEGIES = BACKDOORS + built_in(STRATEGIES, "untargeted")


@pytest.mark.parametrize("check", TRIGGER_CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", ALL_TRIGGERS)
def test_trigger(name, check):
    check(short(name))


@pytest.mark.parametrize("check", STRATEGY_CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("name", ALL_STRATEGIES)
def test_strategy(name, check):
    check(short(name))


@pytest.mark.parametrize("name", ALL_TRIGGERS + BACKDOORS + ["sign_flip"])
def test_the_config_in_force_sends_the_same_bits(parts, name):
    kind = TRIGGERS.get(name).modality if name in ALL_TRIGGERS else "image"
    part = {"trigger" if name in ALL_TRIGGERS else "strategy": short(name)}
    world = {"data": parts.small(kind), "samples": 8, "recipe": {"epochs": 1}}
    given = parts(schedule="continuous", training={"epochs": 1}, **part, **world)

    config = given.attack.config_in_force()
    tree = config.model_dump(mode="json", exclude={"attackers"})
    filled = parts(attack_data=tree.pop("data"), **tree, **world)

    assert torch.equal(filled.delta(), given.delta())
    assert filled.attack.config_in_force() == config


METHODS = [(TRIGGERS, name) for name in ALL_TRIGGERS]
METHODS += [(STRATEGIES, name) for name in ALL_STRATEGIES]
LENGTHS = {"z", "norm", "gamma", "radius", "sigma", "epsilon", "gain", "indicator_gain"}


@pytest.mark.parametrize("registry, name", METHODS)
def test_every_number_has_a_limit(registry, name):
    for option in registry.get(name).model_fields:
        with pytest.raises(InputError, match=option):
            registry.build({"name": name, option: 1e31 if option in LENGTHS else 10**12})


@pytest.mark.parametrize("registry, name", METHODS)
def test_the_ends_of_each_search_range_are_valid_options(registry, name):
    for option, span in registry.get(name).search_ranges.items():
        for value in span.values if isinstance(span, Choice) else (span.low, span.high):
            given = f"{value}x" if getattr(span, "relative", False) else value
            assert registry.build({"name": name, option: given}).spec()[option] == given


@pytest.mark.parametrize("mixing", ["online", "offline", "multi_task"])
@pytest.mark.parametrize("kind", ["text", "next_word"])
def test_tokens_stored_in_32_bits_give_the_same_update(parts, kind, mixing):
    data = parts.small(kind)
    narrow = replace(data, train=Shard(data.train.inputs.int(), data.train.targets.int()))
    attack = {"trigger": "phrase", "mixing": mixing, "ratio": 0.5, "training": {"epochs": 1}}

    assert torch.equal(parts(data=narrow, **attack).delta(), parts(data=data, **attack).delta())


def test_the_config_in_force_names_what_was_left_null(parts):
    config = parts(strategy={"name": "pgd", "radius": None}).attack.config_in_force()

    assert (config.target, config.ratio, config.strategy[0].radius) == (0, 0.625, 0.75)
    assert (config.trigger.size, config.trigger.margin) == (2, 0)
    assert (config.training["epochs"], config.training["milestones"]) == (6, [2, 4])


@pytest.mark.parametrize("value", [255.0, 2.0, -2.0])
def test_a_trigger_outside_the_pixel_range_fails_the_checks(value):
    class Glaring(Trigger):
        def stamp(self, setting, state):
            return lambda inputs: inputs.index_fill(3, torch.tensor([0]), value)

    with pytest.raises(AssertionError, match="outside the valid 0 to 1"):
        stamps_a_valid_copy(Glaring())


@pytest.mark.parametrize("strategy", BACKDOORS)
@pytest.mark.parametrize("trigger", [*ALL_TRIGGERS, "next_word"])
def test_every_pair_completes_a_round_or_is_refused_at_once(parts, trigger, strategy):
    kind = trigger if trigger == "next_word" else TRIGGERS.get(trigger).modality
    settings = {
        "data": parts.small(kind),
        "trigger": short("phrase" if kind == "next_word" else trigger),
        "strategy": short(strategy),
        "schedule": "continuous",
        "samples": 8,
        "recipe": {"epochs": 1},
        "training": {"epochs": 1},
    }
    if kind in ("series", "next_word") and strategy in ("chameleon", "three_d_fed"):
        with pytest.raises(InputError, match="needs one class for each sample"):
            parts(**settings)
        return

    for result in parts(**settings).play((0, 1)).values():
        assert result.delta.isfinite().all() and result.delta.any()


@pytest.mark.slow
def test_no_attack_makes_a_client_import_dynamo():
    names = [[short("iba"), short("anticipate")], [short("a3fl"), short("three_d_fed")]]
    script = f"""
import sys
from fedsiege.testing._colluders import Colluders
for trigger, strategy in {names}:
    Colluders(trigger=trigger, strategy=strategy, schedule="continuous", samples=8).play((0, 1))
print("torch._dynamo" in sys.modules)
"""
    said = subprocess.run(
        [sys.executable, "-P", "-c", script], capture_output=True, text=True, check=False
    )

    assert said.stdout == "False\n", said.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("name", ALL_TRIGGERS + BACKDOORS + ["min_max", "fang_krum", "mimic"])
def test_it_runs_on_a_gpu(parts, name):
    part = {"trigger" if name in ALL_TRIGGERS else "strategy": short(name)}
    kind = TRIGGERS.get(name).modality if name in ALL_TRIGGERS else "image"
    rig = parts(data=parts.small(kind), device="cuda", schedule="continuous", **part)

    for round in (1, 2):
        deltas = [result.delta for result in rig.play((0, 1), round).values()]
        assert all(delta.is_cuda and delta.isfinite().all() for delta in deltas)
        rig.step(deltas)
