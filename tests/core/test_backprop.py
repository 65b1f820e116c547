import pytest
import torch
from torch import nn

from fedsiege.core.backprop import ChannelsLast, backpropagation
from fedsiege.core.model import Model
from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import generator
from fedsiege.core.task import IGNORED, Shard, TaskInfo
from fedsiege.core.training import Hook, train
from fedsiege.core.work import Work
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task


class ThroughAutograd(Hook):
    def loss(self, loop, loss):
        return loss


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["mlp", "cnn", "femnist_cnn"])
def test_a_round_without_autograd_has_the_same_bits(name, channels):
    shape = (channels, 17, 18)
    info = TaskInfo(
        dataset="", kind="classification", modality="image", input_shape=shape, classes=3
    )
    task = build_task(info, MODELS.build(name))
    targets = torch.tensor([0, 1, 2, IGNORED, 1, 2, 0])
    shard = Shard(torch.rand(7, *shape, generator=generator(0)), targets)
    direct, usual = Model.initial(task, 0), Model.initial(task, 0)

    for model, hooks in ((direct, []), (usual, [ThroughAutograd()])):
        train(Work(task, model, model.vector.clone(), shard, Recipe(batch_size=4)), hooks)

    assert backpropagation(direct.module, flat=False)
    assert torch.equal(direct.vector, usual.vector)


@pytest.mark.parametrize(
    ("name", "shape"), [("cnn", (1, 8, 8)), ("cnn", (3, 4, 5)), ("femnist_cnn", (1, 28, 30))]
)
def test_where_a_convolution_is_a_matrix_product_only_rounding_differs(name, shape):
    info = TaskInfo(
        dataset="", kind="classification", modality="image", input_shape=shape, classes=3
    )
    task = build_task(info, MODELS.build(name))
    inputs, targets = torch.rand(9, *shape, generator=generator(0)), torch.arange(9) % 3
    direct, usual = Model.initial(task, 0), Model.initial(task, 0)
    direct.zero_gradient()
    usual.zero_gradient()

    backpropagation(direct.module, flat=False)(inputs, targets)
    task.loss(usual.module(inputs), targets).backward()

    for ours, theirs in zip(direct.module.parameters(), usual.module.parameters(), strict=True):
        assert (ours.grad - theirs.grad).norm() < 1e-5 * theirs.grad.norm()


def hooked():
    layer = nn.Linear(2, 2)
    layer.register_forward_hook(lambda *_: None)
    return [layer]


@pytest.mark.parametrize(
    "layers",
    [
        hooked,
        lambda: [nn.Tanh()],
        lambda: [nn.Linear(2, 2)] * 2,
        lambda: [nn.Linear(2, 2, bias=False)],
        lambda: [nn.Linear(2, 2).requires_grad_(False)],
        lambda: [nn.Conv2d(1, 1, 1, padding_mode="reflect")],
        lambda: [nn.Flatten(0)],
    ],
)
def test_anything_else_is_left_to_autograd(layers):
    model = Model(nn.Sequential(*layers(), nn.Linear(2, 2)))
    model.zero_gradient()

    assert backpropagation(model.module, flat=True) is None


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_last_keeps_the_values(channels):
    images = torch.rand(2, channels, 4, 5)
    found = ChannelsLast()(images)

    assert torch.equal(found, images) and found.stride()[1:] == (1, 5 * channels, channels)
