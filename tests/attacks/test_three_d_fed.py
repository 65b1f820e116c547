import pytest
import torch

from fedsiege.attacks.strategies._camouflage import adapt, fates, noise_masks
from fedsiege.core.packing import pack
from fedsiege.core.seeds import generator

A, C, R = "accepted", "clipped", "rejected"


@pytest.fixture
def rig(parts):
    return parts(
        strategy={"name": "three_d_fed", "group_size": 2},
        schedule={"name": "continuous", "force": "all"},
        attackers=5,
        samples=16,
        server_lr=0.5,
        training={"epochs": 3},
    )


def deltas(rig, members, round=1):
    return torch.stack([result.delta for result in rig.play(members, round).values()])


def test_a_groups_masks_sum_to_zero_and_enlarge_the_rows():
    rows = torch.full((5, 17), 1e-3)
    before, after = (
        noise_masks(rows, 3, 0.5, steps, generator(0), lambda: None) for steps in (0, 30)
    )

    assert after.sum(dim=0).abs().max() < 1e-6
    assert after.norm() > 2 * before.norm()


def test_colluders_differ_in_five_other_rows_and_their_indicators(rig):
    sent, state, layout = deltas(rig, range(5)), rig.recall("three_d_fed"), rig.model.layout
    backdoor = rig.works[0].model.layout.views(sent[:2].mean(dim=0))["head.weight"]
    differs = layout.views((sent != sent[0]).any(dim=0))
    pair = layout.views(sent[0] != sent[1])

    assert state["groups"] == [0, 0, 1, 1, 1]
    assert pair["head.weight"].all(dim=1).sum() == 5 and not differs["head.weight"][0].any()
    assert torch.equal(pair["head.bias"], pair["head.weight"].any(dim=1))
    assert differs["conv2.weight"].sum() == 5 and not differs["hidden.weight"].any()
    torch.testing.assert_close(layout.views(sent[2:].mean(dim=0))["head.weight"], backdoor)


def test_the_ratio_is_eta_over_k_if_accepted_and_zero_if_dropped(rig):
    sent, before = deltas(rig, range(3)), rig.model.vector.clone()
    rig.step([sent[0], sent[2], *[torch.zeros_like(before)] * 8])
    state = rig.recall("three_d_fed")
    ratios = (rig.model.vector - before)[state["places"]] / state["planted"]

    assert ratios.tolist() == pytest.approx([0.5 / 10, 0, 0.5 / 10], abs=1e-5)
    assert rig.play(range(3), 2)[0].details["read_accepted"] == pytest.approx(2 / 3)


def test_rejection_brings_a_decoy_and_a_missed_round_no_feedback(rig):
    rig.play(range(4))
    results = rig.play(range(4), 2)
    head = rig.model.layout.head[0]
    stray = head.view(results[3].delta - rig.honest(0, 2)).abs().flatten().sort().values

    assert [result.details["role"] for result in results.values()] == ["backdoor"] * 3 + ["decoy"]
    assert stray[-1] > 5 * stray[-2]
    assert rig.play(range(4), 4)[0].details["feedback"] == "none"


def test_a_lone_attacker_sends_no_mask_and_noise_ends_the_probing(rig):
    probing = rig.delta()
    rig.lasting["three_d_fed"] = pack(rig.recall("three_d_fed") | {"noisy": True})
    plain = rig.play([0, 1], absent=[0])[1]

    assert (probing != rig.delta()).sum() == 1
    assert plain.details["role"] == "alone"


@pytest.mark.parametrize(
    "ratios, expected",
    [
        ([0.1, 0.09, 0.05, 5e-6, -5e-6], [A, A, C, R, R]),
        ([0, 0], [R, R]),
        ([0.1, 1.5], None),
        ([0.1, -1e-3], None),
    ],
)
def test_reading_the_indicators(ratios, expected):
    assert fates(torch.tensor(ratios)) == expected


@pytest.mark.parametrize(
    "found, low, high, decoys",
    [
        ([A, A, A, R], 0.2, 0.5, 1),
        ([A, C, A, A], 0.5, 0.6, 0),
        ([R, R, R, R], 0.01, 0.99, 2),
        ([R, R, R, A], 0.01, 0.99, 0),
        ([R, C, R, R], 0.01, 0.99, 1),
    ],
)
def test_feedback_goes_to_each_submissions_own_group(found, low, high, decoys):
    state = {"alphas": [0.2, 0.5, 0.9], "groups": [2, 0, 1, None], "decoys": 1}
    drawn = [adapt(state, found, generator(seed)) for seed in range(60)]
    alphas = [alpha for after in drawn for alpha in after["alphas"]]

    assert low <= min(alphas) < low + 0.05 and high - 0.05 < max(alphas) <= high
    assert {after["decoys"] for after in drawn} == {decoys}


def test_a_lone_group_keeps_its_alpha_and_noise_fixes_it():
    state = {"alphas": [0.7], "groups": [0] * 5, "decoys": 0}

    assert adapt(state, [A, A, A, A, R], generator(0))["alphas"] == [0.7]
    assert adapt(state, None, generator(0)) == state | {"alphas": [0.1], "noisy": True}
