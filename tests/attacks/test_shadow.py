"""The attackers' copy of the defense: it works for each one, and holds nothing of the server."""

import pytest
import torch

from fedsiege.attacks.shadowing import TrialRound
from fedsiege.core.errors import InputError
from fedsiege.core.packing import pack, unpack
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.coalition.orders import attack_from
from fedsiege.lab.config.experiment import Experiment
from fedsiege.lab.run.attack_parts import attack_orders
from fedsiege.lab.run.parts import build_parts

SHORT = {
    "indicator": {"epochs": 1, "samples": 16},
    "deepsight": {"samples": 16, "seeds": 2},
}
BUILT_IN = [n for n in DEFENSES.names() if DEFENSES.get(n).__module__.startswith("fedsiege.def")]
PIPELINES = [[{"name": name, **SHORT.get(name, {})}] for name in BUILT_IN]
PIPELINES += [["norm_clipping", "nnm", "median"], ["challenge", "foolsgold"]]


def small(parts, defense, **more):
    forecasts = "forecaster" in DEFENSES.build(defense[0]).needs
    world = {"model": {"name": "mlp", "hidden": (8,)}}
    if forecasts:
        world = {"data": parts.small("series"), "trigger": "temporal"}
    return parts(strategy="blending", defense=defense, samples=16, **world, **more)


@pytest.mark.parametrize("defense", PIPELINES, ids=lambda stages: str(stages)[:40])
def test_calls_do_not_affect_each_other_and_the_state_carries_on(parts, defense):
    rig, state = small(parts, defense, recipe={"epochs": 1}), {}
    honest = {client: rig.honest(client) for client in range(3)}
    honest |= {3 + place: honest[place % 3].roll(place) for place in range(7)}

    for round in (1, 2):
        shadow = rig.setting.shadow.open(rig.work(round=round), state)
        first = shadow.judge(honest, [0])
        shadow.judge(honest | {0: 100 * honest[0], 1: torch.nan * honest[1]}, [0, 1])
        again = shadow.judge(honest, [0])

        assert first.kept == again.kept and torch.equal(first.aggregate, again.aggregate)
        assert pack(first.state) == pack(again.state)
        state = unpack(pack(first.state))


def test_it_gives_the_rules_own_result_whatever_the_servers_rate(parts):
    rig = small(parts, [{"name": "multi_krum", "f": 1, "m": 4}], server_lr=0.25)
    ones = torch.ones_like(rig.model.vector)
    rows = {client: size * ones for client, size in {7: 0, 3: 1, 9: 2, 4: 5, 5: 50}.items()}

    judgement = rig.setting.shadow.open(rig.work(), {}).judge(rows, [5])

    assert judgement.kept == {7, 3, 9, 4}
    assert torch.allclose(judgement.aggregate, 2 * ones)


def test_it_remembers_the_updates_that_were_chosen(parts):
    rig = small(parts, ["foolsgold"])
    head = rig.model.layout.head[0].span

    sent = rig.delta(round=1)[head] + rig.delta(round=2)[head]

    assert torch.allclose(rig.recall("shadow")["foolsgold"][0], sent)


def test_no_stand_in_is_an_attackers_twin(parts):
    turn = small(parts, ["median"]).turn()

    rows = torch.stack([turn.honest_update, *TrialRound(turn, [0]).honest])

    assert len(rows.unique(dim=0)) == 10


def built(strategy, defense="fltrust", **attack):
    tree = {"task": {"model": "mlp"}, "seed": 918273645, "device": "cpu", "defense": defense}
    return build_parts(Experiment(attack={"strategy": strategy, **attack}, **tree))


def test_only_a_strategy_that_needs_the_defense_is_told_it():
    run = built("auto_adapt")

    assert b"fltrust" not in pack(attack_orders(run.experiment, run.attack))


def test_its_seed_and_root_data_are_not_the_servers():
    run = built("blending")
    orders = pack(attack_orders(run.experiment, run.attack))

    setting = attack_from(unpack(orders), run.task).setting.shadow.pipeline(run.model).setting

    def samples(shard):
        return {row.numpy().tobytes() for row in shard.inputs}

    owned = run.data.train[torch.cat([run.shares[client] for client in run.attackers])]
    assert b"918273645" not in orders and setting.seed != run.pipeline.setting.seed
    assert samples(setting.root) <= samples(owned) - samples(run.data.root)
    assert len(setting.root) == min(len(owned), len(run.data.root))


def test_a_coalition_with_too_little_data_for_the_defense_is_refused_at_the_start():
    plain = built("baseline", attackers=[0])
    held = plain.data.train[plain.shares[0]].targets.bincount(minlength=10)

    with pytest.raises(InputError, match="cannot copy the defense.*flare needs 2 root samples"):
        built("blending", {"name": "flare", "label": int(held.argmin())}, attackers=[0])
