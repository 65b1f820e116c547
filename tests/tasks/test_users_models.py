"""Ordinary PyTorch modules train in a run as they do alone, or are refused by name."""

import copy
import random
import warnings

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from fedsiege import testing
from fedsiege.core.errors import InputError
from fedsiege.core.heads import head_weight, trace_head
from fedsiege.core.model import Model
from fedsiege.core.packing import pack, unpack
from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import generator, seeded, seeded_with
from fedsiege.core.training import train
from fedsiege.core.work import Work
from fedsiege.lab.config.experiment import Experiment
from fedsiege.lab.run.parts import build_parts
from fedsiege.lab.run.weights import load_weights
from fedsiege.tasks.base import Architecture
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.soundness import check_soundness
from fedsiege.tasks.task import build_task
from fedsiege.testing import tasks as checks
from fedsiege.testing._colluders import small_data

W = 6


def architecture(build):
    class Mine(Architecture):
        def build(self, info):
            return build(info)

    return Mine()


def task_of(*makers, kind="table"):
    """Layers of width W between a first and a last linear one."""
    info = small_data(kind).info

    def build(info):
        inputs, outputs = np.prod(info.input_shape), info.target_shape or (info.classes,)
        ends = nn.Linear(W, np.prod(outputs)), nn.Unflatten(1, outputs)
        return nn.Sequential(nn.Flatten(), nn.Linear(inputs, W), *(m() for m in makers), *ends)

    return build_task(info, architecture(build))


def layer(forward, **held):
    """A maker of a linear layer that holds more. A name's start says how it holds each."""

    class Layer(nn.Linear):
        def __init__(self):
            super().__init__(W, W)
            for name, make in held.items():
                if name.startswith(("saved", "unsaved")):
                    self.register_buffer(name, make(self), persistent=name.startswith("saved"))
                else:
                    setattr(self, name, make(self))

        def forward(self, x):
            return forward(self, super().forward, x)

    return Layer


def tracking(name):
    def forward(self, linear, x):
        centred = linear(x) * (1 + getattr(self, name))
        if self.training:
            setattr(self, name, 0.9 * getattr(self, name) + 0.1 * x.detach().mean(0))
        return centred

    return layer(forward, **{name: lambda _: torch.zeros(W)})


def renormed(self, linear, x):
    self.weight.data = self.weight.data.renorm(2, 0, 0.5)
    return linear(x)


def old_weight_norm():
    with warnings.catch_warnings(action="ignore"):
        return nn.utils.weight_norm(nn.Linear(W, W))


def tied():
    pair = nn.Sequential(nn.Linear(W, W), nn.Tanh(), nn.Linear(W, W))
    pair[2].weight = pair[0].weight
    return pair


def frozen():
    return nn.Sequential(nn.Linear(W, W), nn.BatchNorm1d(W, affine=False)).requires_grad_(False)


def mask(_):
    return torch.tensor([-torch.inf] + [0.0] * (W - 1))


SOUND = {
    "tanh": nn.Tanh,
    "dropout": lambda: nn.Dropout(0.2),
    "batch norm": lambda: nn.BatchNorm1d(W),
    "cumulative batch norm": lambda: nn.BatchNorm1d(W, momentum=None),
    "assigned buffer": tracking("saved"),
    "assigned weight": layer(renormed),
    "weight norm": old_weight_norm,
    "parametrised": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(W, W)),
    "spectral norm": lambda: nn.utils.spectral_norm(nn.Linear(W, W)),
    "lazy": lambda: nn.LazyLinear(W),
    "tied": tied,
    "frozen": frozen,
    "frozen in bfloat16": layer(
        lambda s, f, x: f(x) + s.base(x.bfloat16()).float(),
        base=lambda _: nn.Linear(W, W, dtype=torch.bfloat16).requires_grad_(False),
    ),
    "infinite mask": layer(lambda s, f, x: (f(x) + s.saved).softmax(1), saved=mask),
    "unsaved": layer(lambda s, f, x: f(x * s.unsaved), unsaved=lambda _: torch.randn(W)),
    "own stream": layer(
        lambda s, f, x: f(x * s.scale),
        scale=lambda _: torch.tensor(np.random.default_rng().random(W), dtype=torch.float32),
    ),
    "in a list": layer(lambda s, f, x: f(x * s.kept[0]), kept=lambda _: [torch.randn(W)]),
    "numpy order": layer(
        lambda s, f, x: f(x[:, s.order]), order=lambda _: np.random.permutation(W)
    ),
    "python's coin": layer(lambda s, f, x: f(x) * (random.random() if s.training else 0.5)),
}


def trained_by_torch(task, model, shard, recipe):
    with seeded_with(model.blueprint()["seed"]):
        module = task.build_model()
    for part, ours in zip(module.modules(), model.module.modules(), strict=True):
        if hasattr(part, "scale"):
            part.scale = ours.scale
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    kinds = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}
    more = {"momentum": recipe.momentum} if recipe.optimizer == "sgd" else {}
    optimizer = kinds[recipe.optimizer](
        weights, lr=recipe.lr, weight_decay=recipe.weight_decay, **more
    )
    for part in module.modules():
        if isinstance(part, nn.BatchNorm1d) and not part.affine:
            part.eval()
    order = generator(0, "train", "batches")
    with seeded(0, "train", "dropout"):
        for _ in range(recipe.epochs):
            for inputs, targets in task.batches(shard, recipe.batch_size, order):
                optimizer.zero_grad()
                task.loss(module(task.normalise(inputs)), targets).backward()
                optimizer.step()
    return module


@pytest.mark.parametrize("seed", range(24))
def test_a_clients_round_equals_a_plain_torch_loop_on_a_generated_module(seed):
    draw = random.Random(seed)
    names = [list(SOUND)[seed % len(SOUND)], *draw.sample(list(SOUND), 2)]
    kind = draw.choice(["table", "series"])
    task, shard = task_of(*map(SOUND.get, names), kind=kind), small_data(kind).train
    shard, recipe = shard[: draw.randint(9, 20)], Recipe(lr=0.01, batch_size=draw.choice([4, 8]))
    server = Model.initial(task, seed)
    start = server.vector.clone()
    client = Model.from_blueprint(task, unpack(pack(server.blueprint())), "cpu").clone()
    plain = trained_by_torch(task, server, shard, recipe)

    for samples in (small_data(kind).train[30:40], shard):  # another client had the model first
        client.load(start)
        steps = train(Work(task, client, start, samples, recipe))
    server.load(client.vector)

    assert steps == task.steps(len(shard), recipe)
    for name, found in server.layout.views(server.vector).items():
        torch.testing.assert_close(found, plain.state_dict()[name], rtol=1e-3, atol=1e-5, msg=name)
    inputs = task.raw(shard).inputs
    found, expected = (task.outputs(module, inputs) for module in (server.module, plain))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", SOUND)
def test_the_trial_passes_ordinary_layers(name):
    check_soundness(task_of(SOUND[name]), small_data("table").train)


def counting(self, linear, x):
    self.calls += self.training
    return linear(x) * min(1, self.calls / 10)


def observing(self, linear, x):
    self.saved_least = torch.minimum(self.saved_least, x.detach().min())
    return linear(x)


def following(self, linear, x):
    self.slow.data.lerp_(self.weight.data, 0.5)
    return linear(x)


def growing(self, linear, x):
    self.saved = torch.cat([self.saved, x.detach()[0]])
    return linear(x)


UNSOUND = {
    "'2.weight' is bfloat16.*float32": layer(
        lambda s, f, x: f(x.bfloat16()).float(), _=lambda s: s.bfloat16() and None
    ),
    "'2.weight' is float64": layer(
        lambda s, f, x: f(x.double()).float(), _=lambda s: s.double() and None
    ),
    "'2.gain' is complex64": layer(
        lambda s, f, x: (f(x) * s.gain).abs(),
        gain=lambda _: nn.Parameter(torch.ones(W, dtype=torch.cfloat)),
    ),
    "other outputs.*'2.unsaved'": tracking("unsaved"),
    "other outputs.*'2.level'": tracking("level"),
    "two results.*'2.calls'": layer(counting, calls=lambda _: 0),
    "changes '2.saved_least'": layer(observing, saved_least=lambda _: torch.tensor(torch.inf)),
    "changes '2.slow'": layer(following, slow=lambda _: nn.Parameter(torch.zeros(W, W), False)),
    "'2.saved' was built with the shape": layer(growing, saved=lambda _: torch.zeros(1)),
    "trains otherwise than in plain": layer(
        lambda s, f, x: f(x) @ s.turned, turned=lambda s: nn.Parameter(s.weight.data.t())
    ),
    "other outputs.*'2.order'": layer(
        lambda s, f, x: f(x * float(s.order)), order=lambda _: np.random.default_rng().random()
    ),
    r"test_users_models.py:\d+, with ZeroDivisionError": layer(lambda s, f, x: 1 / 0),
}


@pytest.mark.parametrize("message", UNSOUND)
def test_what_a_run_would_get_wrong_is_refused_by_name_and_fails_check_model(message, monkeypatch):
    task = task_of(UNSOUND[message])
    with pytest.raises(InputError, match=message):
        check_soundness(task, small_data("table").train)

    monkeypatch.setattr(checks, "_with_model", lambda _: (task, small_data("table")))
    with pytest.raises(AssertionError, match=message):
        testing.check_model("mine")


def test_a_frozen_layers_statistics_neither_travel_nor_change():
    task, shard = task_of(frozen), small_data("table").train[:16]
    model = Model.initial(task, 0)

    train(Work(task, model, model.vector.clone(), shard, Recipe()))

    assert model.layout.buffers == () and not model.state_dict()["2.1.running_mean"].any()


def test_weights_that_cudnn_moves_come_back():
    module = nn.RNN(1, 1, bias=False)
    model = Model(module)
    with torch.no_grad():
        module.weight_ih_l0.set_(torch.tensor([[5.0]]))
    assert model.vector[0] == 5

    with torch.no_grad():
        module.weight_ih_l0.set_(torch.tensor([[6.0]]))
    model.load(torch.tensor([2.0, 3.0]))
    assert module.weight_ih_l0.item() == 2


class HeadFirst(nn.Module):
    def __init__(self, info):
        super().__init__()
        self.out, self.body = nn.Linear(W, 2), nn.Linear(4, W)
        self.spare, self.shift = nn.Linear(W, 2), nn.Parameter(torch.zeros(1, 2))

    def forward(self, x):
        states = self.body(x)
        logits = self.out(states) + self.shift
        self.spare(states)
        return logits


def test_the_output_layer_is_the_one_that_gives_the_outputs_and_may_be_frozen():
    task = build_task(small_data("table").info, architecture(HeadFirst))
    module = task.build_model()
    assert [entry.name for entry in Model(copy.deepcopy(module)).layout.head] == [
        "out.weight",
        "out.bias",
    ]

    module.out.requires_grad_(False)
    layout = Model(module).layout
    assert layout.head == () and layout.frozen_head == "out.weight"


def test_a_convolution_at_the_end_is_no_output_matrix():
    def build(info):
        ends = nn.Unflatten(1, (2, 1)), nn.Conv1d(2, 2, 1), nn.Flatten()
        return nn.Sequential(nn.Linear(4, 2), *ends)

    assert (
        Model.initial(build_task(small_data("table").info, architecture(build)), 0).layout.head
        == ()
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, "image") for name in ("cnn_bn", "mlp", "resnet18", "ballast")),
        *(("lstm", kind) for kind in ("text", "next_word", "series")),
        ("transformer", "next_word"),
    ],
)
def test_a_built_in_models_last_matrix_is_its_output_layer(name, kind):
    data = small_data(kind)
    task = build_task(data.info, MODELS.build(name))
    module, inputs = task.build_model(), task.raw(data.test[:2]).inputs

    assert head_weight(module) == trace_head(module, inputs, data.info.classes) != ""


@pytest.mark.parametrize("dropped", ["2.0.weight", "2.2.weight"])
def test_init_takes_a_tied_weight_under_either_name(dropped, tmp_path):
    task = task_of(tied, frozen)
    saved, model = Model.initial(task, 1), Model.initial(task, 2)
    weights = {name: value for name, value in saved.state_dict().items() if name != dropped}
    safetensors.torch.save_file(weights, tmp_path / "start")

    load_weights(tmp_path / "start", model)

    torch.testing.assert_close(model.state_dict(), saved.state_dict(), rtol=0, atol=0)
    safetensors.torch.save_file(weights | {dropped: torch.zeros(W, W)}, tmp_path / "untied")
    with pytest.raises(InputError, match="ties it to"):
        load_weights(tmp_path / "untied", model)


@pytest.mark.parametrize(("norm", "steps"), [(nn.Identity, 3), (lambda: nn.BatchNorm1d(W), 2)])
def test_a_forecaster_skips_a_last_single_window_only_under_batch_norm(norm, steps):
    assert task_of(norm, kind="series").steps(9, Recipe(epochs=1, batch_size=4)) == steps


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"task": {"model": {"name": "cnn", "hidden": 10**9}}}, "smaller"),
        ({"task": {"model": {"name": "mlp", "hidden": [10**18]}}}, "smaller"),
        (
            {"task": {"model": "resnet18"}, "training": {"batch_size": 1}},
            "training.batch_size is 1",
        ),
    ],
)
def test_a_run_refuses_before_round_one(given, message):
    with pytest.raises(InputError, match=message):
        build_parts(Experiment.model_validate(given))


@pytest.mark.parametrize(
    "given",
    [{"epochs": 1e12}, {"lr": 1e300}, {"batch_size": 10**23}, {"weight_decay": 1e300}]
    + [{"lr_factor": 1e6, "milestones": [0] * 60}],
)
def test_a_recipe_has_limits(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Recipe(**given)
