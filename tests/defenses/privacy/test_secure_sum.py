import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.defenses.base import Defense
from fedsiege.defenses.pipeline import DefensePipeline
from fedsiege.defenses.privacy._pairing import under_a_secure_sum
from fedsiege.defenses.registry import DEFENSES
from fedsiege.lab.catalogue import describe, secure_sum_survivors
from fedsiege.testing.defenses import bears_the_attackers_that_it_claims

GROUPS = {"name": "secure_sum", "group": 3}
CLIP = {"name": "norm_clipping", "bound": 1}
STEP = 16 / 2**22


def with_honest(server, honest):
    stages, setting = list(server.engine.stages.values()), server.engine.setting
    server.engine = DefensePipeline(stages, setting, obeys=lambda _, client: client in honest)
    return server


def test_the_mean_is_within_a_step_and_rounding_has_no_bias(rounds, normal):
    rows = normal(10, 500)
    tiny = rounds("secure_sum", 40_000).play(torch.full((4, 40_000), STEP / 10)).vector

    assert (rounds("secure_sum", 500).play(rows).vector - rows.mean(dim=0)).abs().max() < STEP
    assert set((tiny * 4 / STEP).tolist()) <= {0, 1, 2, 3, 4}
    assert tiny.mean().item() == pytest.approx(STEP / 10, rel=0.03)


def test_later_stages_see_only_the_groups(rounds):
    seen = []

    class Spy(Defense):
        def prepare(self, updates, context):
            seen.append(updates)
            return updates

        def adjust(self, step, counted, context):
            seen.append(counted)
            return step

    rows = torch.eye(10).repeat(1, 2)
    rounds([GROUPS, Spy()], 10, variances=10).play(rows)

    for updates in seen:
        assert sorted(map(len, updates.members)) == [3, 3, 4]
        means = torch.stack([rows[list(clients)].mean(dim=0) for clients in updates.members])
        torch.testing.assert_close(
            torch.cat([updates.columns(slice(None)), updates.buffers], 1), means
        )
    assert len(seen) == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("bound", "mean"), [("enforced", 3.5 / 4), ("trusted", 102.5 / 4)])
def test_an_attacker_skips_a_trusted_bound(rounds, bound, mean, order):
    server = rounds([{"name": "secure_sum", "bound": bound}, CLIP][::order], 1)

    step = with_honest(server, {0, 1, 2}).play([0.5, 7, 7, 100])

    assert step.vector.item() == pytest.approx(mean) and step.acted


def test_honest_values_are_cut_to_the_range_and_an_attackers_wrap_round(rounds):
    step = with_honest(rounds("secure_sum", 1), {0, 1, 2}).play([20, 0, 0, 2**32 * STEP + 4])

    assert step.vector.item() == (8 + 4) / 4 and step.notes["secure_sum"]["cut"] == 1 / 4


def test_a_rejected_group_takes_its_honest_clients_with_it(rounds):
    server = rounds([GROUPS, {"name": "multi_krum", "f": 1, "m": 4}], 1, invited=15)

    step = server.play([0.1] * 14 + [90], ids=range(100, 115))

    assert step.judged and len(step.reasons) == 3 and 114 in step.reasons
    assert step.vector.item() == pytest.approx(0.1, abs=STEP)


def test_two_updates_are_not_summed(rounds):
    step = rounds("secure_sum", 1).play([1, 2])

    assert step.skipped and step.vector.item() == 0


@pytest.mark.parametrize(
    ("stages", "borne"),
    [
        ([{"name": "secure_sum", "bound": "enforced"}, CLIP], 4),
        (["secure_sum", CLIP], 0),
        ([GROUPS, "median"], 1),
    ],
)
def test_what_it_bears(rounds, stages, borne):
    assert rounds(stages, 1).engine.bears(10) == borne
    bears_the_attackers_that_it_claims(stages)


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (["secure_sum", "median"], "group size"),
        (["krum", GROUPS], "Put it after"),
        ([GROUPS, "foolsgold"], "follows each client"),
        (["fldetector", GROUPS], "follows each client"),
        ([GROUPS, "rlr"], "signs"),
        (["secure_sum", "scaffold"], "own update"),
        (["secure_sum", "fedavg_weighted"], "own update"),
        (["secure_sum", "norm_clipping"], "bound=1.5x"),
        ([{"name": "secure_sum", "group": 11}], "at most 10"),
    ],
)
def test_what_needs_single_updates_is_refused(rounds, stages, message):
    with pytest.raises(InputError, match=message):
        rounds(stages, 1)


@pytest.mark.parametrize(
    ("start", "names"),
    [
        ("Unchanged", ["fedavg", "fedprox", "crfl", "local_dp", "fl_wbc", "flip"]),
        ("With absolute", ["norm_clipping", "weak_dp", "dp_fedavg"]),
        ("Only on", ["median", "krum", "dnc", "fltrust", "flame", "centered_clipping"]),
        ("Refused", ["foolsgold", "fldetector", "rlr", "fednova"]),
    ],
)
def test_the_catalogue_says_what_survives(start, names):
    assert all(under_a_secure_sum(DEFENSES.build(name)).startswith(start) for name in names)


def test_the_list_sorts_every_other_defense_once():
    survivors = secure_sum_survivors()

    assert sorted(sum(survivors.values(), ["secure_sum"])) == DEFENSES.names()
    assert "trust_rate" in survivors["on groups"] and "purification" in survivors["unchanged"]
    assert "Under a secure sum: Refused: it follows each client" in describe("foolsgold")
