import pytest
import torch
from torch import nn

from fedsiege.core.layout import Layout
from fedsiege.core.model import Model


def network():
    return nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2), nn.Linear(2, 4))


def test_parameters_come_first_and_integer_buffers_have_no_place():
    layout = Layout.of(network())

    assert layout.trainable == (6 + 2) + (2 + 2) + (8 + 4)
    assert [(e.name, e.start) for e in layout.buffers] == [
        ("1.running_mean", 24),
        ("1.running_var", 26),
    ]
    assert [entry.name for entry in layout.head] == ["2.weight", "2.bias"]


def test_frozen_parameters_are_constants_and_change_the_digest():
    module = network()
    module[0].requires_grad_(False)
    model = Model(module)

    assert model.layout.trainable == 16
    assert set(model.constants()) == {"0.weight", "0.bias", "1.num_batches_tracked"}
    assert model.layout.digest != Layout.of(network()).digest


def test_a_tied_weight_is_stored_once_and_saved_under_both_names():
    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 5, bias=False))
    module[1].weight = module[0].weight
    model = Model(module)
    model.load(torch.arange(15.0))

    assert model.layout.size == 15
    assert [value.sum() for value in model.state_dict().values()] == [105, 105]


def test_loading_a_model_leaves_alone_the_vector_that_it_surrendered():
    model = Model(nn.Linear(2, 1))
    model.load(torch.tensor([1.0, 2.0, 3.0]))
    vector = model.surrender()
    model.load(torch.tensor([10.0, 20.0, 30.0]))

    assert vector.tolist() == [1, 2, 3]
    assert model.parameters.tolist() == [10, 20, 30]
    assert model.module(torch.ones(2)).item() == 60


def test_a_tied_output_layer_is_the_head():
    module = nn.Sequential(nn.Embedding(5, 3), nn.Linear(3, 3), nn.Linear(3, 5))
    module[2].weight = module[0].weight

    assert [entry.name for entry in Layout.of(module).head] == ["0.weight", "2.bias"]


def test_the_module_reads_and_writes_the_vectors():
    model = Model(nn.Linear(2, 1))
    model.load(torch.tensor([1.0, 2.0, 3.0]))
    model.zero_gradient()
    output = model.module(torch.tensor([10.0, 100.0]))
    output.backward()

    assert output.item() == 213
    assert model.gradient.tolist() == [10, 100, 1]


def test_a_clone_shares_nothing():
    model = Model(network())
    before = model.vector.clone()
    model.clone().vector.zero_()

    assert torch.equal(model.vector, before)


@pytest.mark.parametrize(("index", "after"), [(0, -1), (24, -1), (26, 0)])
def test_only_variances_are_floored(index, after):
    vector = -torch.ones(28)
    Layout.of(network()).floor_variances(vector)

    assert vector[index] == after
