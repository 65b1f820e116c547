import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.task import TaskInfo
from fedsiege.core.updates import Updates
from fedsiege.defenses.context import Context
from fedsiege.defenses.filters.deepsight import DeepSight, _random_inputs, energies
from fedsiege.defenses.registry import DEFENSES


def bias_updates(setting, biases):
    rows = torch.zeros(len(biases), setting.layout.size)
    rows[:, setting.layout.head[1].span] = torch.as_tensor(biases)
    return rows


def test_energies_by_hand():
    weights = torch.tensor([[[1.0, -2], [0, 1], [0, 0]]])

    neups, exceedings = energies(weights, torch.tensor([[1.0, -2, 0]]))

    assert neups.tolist() == [[16 / 25, 9 / 25, 0]]
    assert exceedings.tolist() == [2]


def test_rescaling_a_row_leaves_its_energies(normal):
    weights, biases = normal(3, 10, 6), normal(3, 10)

    torch.testing.assert_close(energies(weights * 64, biases * 64), energies(weights, biases))


def test_an_update_of_one_class_is_dropped_and_the_rest_are_clipped(server, digits):
    setting = digits.setting(invited=5)
    even = [[size] * 10 for size in (1.0, 2, 3, 8)]
    rows = bias_updates(setting, [*even, [100.0] + [0] * 9])

    result = server("deepsight", digits.start, setting).step(rows)

    assert result.scores() == [10, 10, 10, 10, 1]
    assert result.flagged == [4]
    assert result.move[-10:].tolist() == pytest.approx([(1 + 2 + 3 + 3) / 4] * 10)
    assert "cannot form two clusters" in result.engine.warnings[0]


def test_a_cluster_shares_the_fate_of_its_suspects(server, digits, normal):
    setting = digits.setting()
    even = torch.tensor([1.0, -1] * 5) + normal(8, 10) / 100
    # The other classes' energy lies about the threshold, so only half of this group is suspect.
    peaked = torch.tensor([[1.0] + [rest] * 9 for rest in [0.31, 0.32] * 3])
    rows = bias_updates(setting, torch.cat([even, peaked]))

    result = server("deepsight", digits.start, setting, samples=16).step(rows)

    assert result.scores("suspect") == [0] * 8 + [1, 0] * 3
    assert result.flagged == [8, 9, 10, 11, 12, 13]
    assert result.last.reasons[9] == "deepsight: in a cluster of suspects"


def test_limits_on_a_clusters_suspects():
    labels = torch.tensor([0] * 4 + [1] * 3 + [2] * 3 + [-1, -1])
    suspect = torch.tensor([1, 0, 0, 0, 1, 0, 0, 1, 1, 0, 1, 0]).bool()

    ours, theirs = DeepSight(), DEFENSES.build("deepsight", backfed="cifar10")

    assert ours.judge(labels, suspect).tolist() == [1] * 4 + [0] * 6 + [0, 1]
    assert theirs.judge(labels, suspect).tolist() == [1] * 10 + [0, 1]


def test_ddifs_are_ratios_of_probabilities(digits):
    setting = digits.setting()
    rows = bias_updates(setting, [[0.0] * 10, [torch.tensor(11.0).log()] + [0] * 9])
    context = Context(setting, torch.zeros_like(digits.start))  # every class at a tenth

    ddifs = DeepSight(samples=8).ddifs(Updates(rows), context, seed=0)

    assert ddifs[0].tolist() == pytest.approx([1] * 10)
    assert ddifs[1].tolist() == pytest.approx([5.5] + [0.5] * 9)


def test_a_model_that_overflows_does_not_stop_the_clustering(server, digits, normal):
    setting = digits.setting()
    rows = bias_updates(setting, [[1.0] * 10] * 10 + [[1.0] + [0] * 9])
    rows[0] = 1e20 * normal(rows.shape[1])

    result = server("deepsight", digits.start, setting, samples=8).step(rows)

    assert result.notes["clustered"]
    assert result.move.norm() <= 10**0.5 + 1e-4


def test_random_inputs_suit_words_and_tables():
    common = {"dataset": "mine", "kind": "classification", "input_shape": (2,)}
    text = TaskInfo(**common, modality="text", vocabulary=("", "a", "b"))
    table = TaskInfo(**common, modality="table", mean=(100, 0), std=(5, 1))
    random = torch.Generator().manual_seed(0)

    assert _random_inputs(text, 50, random).unique().tolist() == [1, 2]
    spread, mean = torch.std_mean(_random_inputs(table, 4000, random)[:, 0])
    assert (mean, spread) == pytest.approx((100, 5), abs=0.2)


def test_it_needs_a_model(server):
    with pytest.raises(InputError, match="deepsight needs to run the model"):
        server("deepsight", torch.zeros(4))
