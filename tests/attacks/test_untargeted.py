from types import SimpleNamespace

import pytest
import torch

from fedsiege.attacks.registry import STRATEGIES
from fedsiege.attacks.untargeted._informed import View
from fedsiege.attacks.untargeted.alie import papers_z
from fedsiege.core.seeds import generator
from fedsiege.defenses import aggregate

BATCH_NORM = {"name": "cnn_bn", "channels": (2, 4), "hidden": 8}
INFORMED = ["ipm", "alie", "min_max", "min_sum", "fang_krum", "fang_trim", "mimic"]


def crafted(spec, rows, client=0, **view):
    attack = STRATEGIES.build(spec)
    turn = SimpleNamespace(details={}, work=SimpleNamespace(generator=lambda _: generator(client)))
    return attack.draw(attack.craft(View(torch.as_tensor(rows).float(), **view), turn), turn)


def cloud(seed, count=8, width=40):
    return 0.1 * (0.3 + torch.randn(count, width, generator=generator(seed)))


def test_flipping_labels_twice_changes_nothing(parts):
    rig = parts(strategy="label_flip")
    turn, (flip,) = rig.turn(), rig.config.strategy
    once = flip.shard(turn, turn.shard)

    assert (once.targets + turn.shard.targets == 9).all()
    assert torch.equal(flip.shard(turn, once).targets, turn.shard.targets)
    assert torch.equal(rig.delta(), turn.clean_update(shard=once))


def test_sign_flip_negates_the_update_and_not_the_statistics(parts):
    rig = parts(strategy="sign_flip", model=BATCH_NORM)
    honest, end = rig.honest(0), rig.model.layout.trainable

    assert torch.equal(rig.delta(), torch.cat([-honest[:end], honest[end:]]))
    assert rig.measure() == {"asr": None}


@pytest.mark.parametrize("epsilon, direction", [(3.9, 1), (4.1, -1)])
def test_ipm_reverses_the_mean_past_the_honest_to_hostile_ratio(epsilon, direction):
    honest = cloud(0)
    sent = crafted({"name": "ipm", "epsilon": epsilon}, honest)

    assert ((honest.sum(dim=0) + 2 * sent) @ honest.mean(dim=0)).sign() == direction


def test_alie_lies_z_sample_deviations_below_the_mean():
    assert crafted("alie", [[1, 5], [3, 5], [5, 5]]).tolist() == [3 - 1.5 * 2, 5]
    assert papers_z(50, 12) == pytest.approx(0.336, abs=5e-4)
    assert papers_z(10, 2) == 0 > papers_z(10, 1)
    assert all(abs(papers_z(k, f)) < 2 for k in range(1, 12) for f in range(1, k + 1))


@pytest.mark.parametrize("name, expected", [("min_max", 1), ("min_sum", 0)])
def test_min_max_and_min_sum_on_a_line(name, expected):
    assert crafted(name, [[1], [2], [6]]).item() == pytest.approx(expected, abs=1e-6)
    assert crafted(name, [[1, 2], [-1, -2]]).tolist() == [0, 0]


@pytest.mark.parametrize("direction", ["mean", "sign", "std"])
@pytest.mark.parametrize("seed", range(3))
def test_min_max_and_min_sum_lie_on_their_bounds(direction, seed):
    rows = cloud(seed)
    apart, mean = torch.cdist(rows, rows), rows.mean(dim=0)
    far, summed = (
        crafted({"name": n, "direction": direction}, rows) for n in ("min_max", "min_sum")
    )
    against = -{"mean": mean, "sign": mean.sign(), "std": rows.std(dim=0)}[direction]

    assert (rows - far).norm(dim=1).max() == pytest.approx(apart.max().item(), rel=1e-5)
    assert (rows - summed).square().sum() == pytest.approx(
        apart.square().sum(1).max().item(), rel=1e-5
    )
    assert torch.cosine_similarity(far - mean, against, dim=0) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(4))
def test_fang_krum_sends_the_largest_step_that_the_real_krum_picks(seed):
    rows = cloud(seed)
    sent = crafted("fang_krum", rows, omniscient=True, attackers=2)

    def picked(update):
        return torch.equal(aggregate("krum", torch.cat([rows, update.expand(2, -1)]), f=2), update)

    assert torch.equal(sent, -sent.abs().max() * rows.mean(dim=0).sign())
    assert picked(sent) and not picked(2 * sent)


def test_fang_krum_among_three_colluders_accepts_a_tie_and_can_fail():
    scattered = torch.eye(3)
    together = 1 + 0.01 * torch.eye(3)

    # (1 + x)^2 + 2 x^2 is at most 2, the honest distance, for x = 1/4 but not for 1/2.
    assert crafted("fang_krum", scattered).tolist() == [-0.25] * 3
    assert crafted("fang_krum", together).tolist() == [-(0.5**17)] * 3


def test_omniscient_fang_trim_lies_outside_the_honest_range():
    rows = torch.tensor([[2, -2, -1, 1, 1], [4, -4, 7, -7, -1]]).repeat(1, 200)
    first, second = (crafted("fang_trim", rows, c, omniscient=True).view(-1, 5) for c in (0, 1))

    assert first.amin(dim=0).tolist() == pytest.approx([1, -2, -2, 1, 0], abs=0.05)
    assert first.amax(dim=0).tolist() == pytest.approx([2, -1, -1, 2, 0], abs=0.05)
    assert (first[:, :2].abs() < 2).all() and (first[:, 2:4].abs() > 1).all()
    assert not torch.equal(first, second)


def test_colluding_fang_trim_is_three_to_four_deviations_out():
    rows = cloud(0, width=500)
    away = (
        (rows.mean(dim=0) - crafted("fang_trim", rows)) * rows.mean(dim=0).sign() / rows.std(dim=0)
    )

    assert [away.min(), away.max()] == pytest.approx([3, 4], abs=0.02)


def test_mimic_finds_the_widest_direction_and_then_keeps_its_victim(parts):
    rig = parts(strategy={"name": "mimic", "warm_up": 4})
    (mimic,) = rig.config.strategy

    def copied(spread, clients=(10, 11, 12)):
        turn, rows = rig.turn(), cloud(1, 3) / 10
        rows[:, 0] = torch.tensor(spread)
        sent = mimic.craft(View(rows, clients), turn)
        rig.lasting.update(turn.coalition.board.remembered)
        return clients[(rows == sent).all(dim=1).nonzero().item()]

    victim = [copied([-5.0, 0, 5]) for _ in range(4)][-1]
    direction = rig.recall("mimic")["direction"][0]

    assert direction.abs() > 0.999 and victim == (12 if direction > 0 else 10)
    assert copied([5.0, 0, -5]) == victim
    assert copied([-5.0, 0, 5], (20, 21, 22)) == victim + 10
    assert copied([0.0, 5, 0]) == victim


@pytest.mark.parametrize("knowledge, seen", [("colluders", range(3)), ("omniscient", range(3, 7))])
def test_mimic_is_bit_equal_to_an_honest_update(parts, knowledge, seen):
    rig = parts(strategy={"name": "mimic", "knowledge": knowledge}, model=BATCH_NORM, samples=16)
    results = rig.play((0, 1, 2))
    victim = int(results[0].details["copied"])

    assert victim in seen
    assert all(torch.equal(result.delta, rig.honest(victim)) for result in results.values())


@pytest.mark.parametrize("knowledge, seen", [("colluders", range(3)), ("omniscient", range(3, 7))])
def test_each_level_of_knowledge_reads_its_own_updates(parts, knowledge, seen):
    rig = parts(strategy={"name": "ipm", "knowledge": knowledge}, samples=16)
    expected = -2 * torch.stack([rig.honest(client) for client in seen]).mean(dim=0)

    for result in rig.play((0, 1, 2)).values():
        assert torch.equal(result.delta, expected) and result.details["knowledge"] == knowledge
    assert (rig.works[1].steps == 0) == (knowledge == "omniscient")


@pytest.mark.parametrize("members, absent, runs", [([0], [], 3), ([0, 1], [], 2), ([0, 1], [1], 3)])
def test_too_few_colluders_are_topped_up_with_resamples(parts, members, absent, runs):
    rig = parts(strategy="alie", samples=16)

    assert rig.play(members, absent=absent)[0].details["updates_seen"] == 3
    assert rig.works[0].steps == 2 * runs


@pytest.mark.parametrize("name", INFORMED)
def test_an_omniscient_attacker_with_nobody_to_watch_says_so(parts, name):
    rig = parts(strategy={"name": name, "knowledge": "omniscient"}, samples=8)
    results = rig.play((0, 1), others=[]).values()

    assert all(r.details["knowledge"] == "colluders" and r.delta.isfinite().all() for r in results)
