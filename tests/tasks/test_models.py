import pytest
import torch

from fedsiege.core.errors import InputError
from fedsiege.core.layout import Layout
from fedsiege.core.model import Model
from fedsiege.core.recipe import Recipe
from fedsiege.core.seeds import generator, seeded
from fedsiege.core.task import IGNORED, Shard, TaskInfo
from fedsiege.core.training import train
from fedsiege.core.work import Work
from fedsiege.tasks.augment import augment
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.forecasts import persistence
from fedsiege.tasks.task import build_task


def images(channels, side, classes):
    shape = (channels, side, side)
    return TaskInfo(
        dataset="made", kind="classification", modality="image", input_shape=shape, classes=classes
    )


def text(kind, words):
    return TaskInfo(
        dataset="made",
        kind=kind,
        modality="text",
        input_shape=(6,),
        classes=words if kind == "next_word" else 2,
        vocabulary=("",) * words,
    )


def series(window, features, horizon, outputs, season=1):
    return TaskInfo(
        dataset="made",
        kind="forecasting",
        modality="series",
        input_shape=(window, features),
        target_shape=(horizon, outputs),
        target_features=tuple(range(outputs)),
        season=season,
    )


def built(model, info, dataset="digits"):
    task = build_task(info, TaskConfig(dataset=dataset, model=model).model)
    with seeded(0):
        return task, task.build_model()


PDCCH, FHWA = series(10, 11, 1, 5), series(120, 1, 24, 1, 24)
SMALL = {"name": "transformer", "width": 16, "heads": 2, "layers": 1}


@pytest.mark.parametrize(
    ("dataset", "model", "info", "count"),
    [
        ("cifar10", None, images(3, 32, 10), 2_797_610),
        ("tiny_imagenet", None, images(3, 64, 200), 10_038_792),
        ("femnist", None, images(1, 28, 62), 457_132),
        ("reddit", None, text("next_word", 50_000), 10_693_200),
        ("reddit", "transformer", text("next_word", 50_000), 43_906_000),
        ("sentiment140", None, text("classification", 1000), 200 * 1000 + 643_602),
        ("pdcch", None, PDCCH, 18_693),
        ("pdcch", "gru", PDCCH, 54_789),
        ("pdcch", "lstm", PDCCH, 72_837),
        ("pdcch", "mlp", PDCCH, 69_893),
        ("fhwa", None, FHWA, 2385),
        ("fhwa", "gru", FHWA, 7121),
        ("fhwa", "lstm", FHWA, 9489),
        ("digits", {"name": "ballast", "parameters": 150_000_000}, images(1, 8, 10), 150_000_000),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parameter_counts(dataset, model, info, count):
    assert Layout.of(built(model, info, dataset)[1]).trainable == count


def batch(info):
    random = generator(0)
    if info.modality == "series":
        inputs = torch.rand(4, *info.input_shape, generator=random)
        return Shard(inputs, torch.rand(4, *info.target_shape, generator=random))
    inputs = torch.randint(1, 20, (4, *info.input_shape), generator=random)
    if info.modality == "image":
        inputs = (inputs * 12).byte()
    return Shard(inputs, inputs.roll(1, 1) if info.kind == "next_word" else torch.arange(4) % 2)


LEARNERS = [
    *((name, images(1, 16, 2)) for name in ("cnn", "cnn_bn", "mlp", "femnist_cnn")),
    ({"name": "ballast", "parameters": 2000}, images(1, 16, 2)),
    ({"name": "resnet18", "width": 4}, images(3, 8, 2)),
    ({"name": "resnet18", "width": 3, "norm": "group"}, images(3, 8, 2)),
    *((name, series(6, 3, 2, 2)) for name in ("rnn", "gru", "lstm", "mlp")),
    ({"name": "rnn", "span": 4, "residual": True}, series(6, 3, 2, 2)),
    *(({"name": "lstm", "hidden": 16}, text(kind, 20)) for kind in ("classification", "next_word")),
    (SMALL, text("next_word", 20)),
]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("model", "info"), LEARNERS, ids=lambda v: getattr(v, "kind", str(v)))
def test_the_one_loop_lowers_each_models_loss(model, info, device):
    task, module = built(model, info)
    flat, shard = Model(module, device), batch(info).to(device)
    inputs, targets = task.raw(shard)
    before = task.loss(task.outputs(module, inputs), targets)
    recipe = Recipe(optimizer="adam", lr=0.003, epochs=30, batch_size=4, mixed_precision=True)

    train(Work(task, flat, flat.vector.clone(), shard, recipe))

    assert task.loss(task.outputs(module, inputs), targets) < 0.98 * before
    assert task.predict(module, inputs).shape == targets.shape


@pytest.mark.slow
def test_torchvisions_classifiers_go_by_their_own_names():
    from torchvision import models

    task, module = built("shufflenet_v2_x0_5", images(1, 28, 7))

    assert task.outputs(module, torch.zeros(2, 1, 28, 28)).shape == (2, 7)
    models.shufflenet_v2_x0_5(num_classes=7).load_state_dict(module.state_dict())
    with pytest.raises(InputError, match="squeezenet1_0 cannot take the 8 x 8 images"):
        built({"name": "torchvision", "classifier": "squeezenet1_0"}, images(1, 8, 7))


@pytest.mark.parametrize(
    ("model", "info", "message"),
    [
        ("vgg11", images(1, 8, 2), "at least 32 pixels"),
        ("cnn", PDCCH, "takes image data"),
        ("transformer", text("classification", 9), "predicts the next word"),
        ({"name": "rnn", "span": 11}, PDCCH, "Lower span"),
        ({"name": "ballast", "parameters": 5}, images(1, 8, 10), "651 or more"),
    ],
)
def test_a_model_that_cannot_take_the_data_says_so(model, info, message):
    with pytest.raises(InputError, match=message):
        built(model, info)


@pytest.mark.parametrize("model", [SMALL, {"name": "lstm", "hidden": 8}])
def test_no_word_is_predicted_from_later_ones(model):
    task, module = built(model, text("next_word", 20))
    one, other = task.outputs(module, torch.tensor([[1, 2, 3, 4, 5, 6], [1, 2, 3, 9, 9, 9]]))

    assert torch.allclose(one[:3], other[:3], atol=1e-6) and not torch.allclose(one[3], other[3])


def test_a_texts_class_does_not_depend_on_its_neighbours_length():
    task, module = built({"name": "lstm", "hidden": 8}, text("classification", 20))
    tokens = torch.tensor([[3, 4, 0, 0, 0, 0], [1, 2, 3, 4, 5, 6]])

    alone, together = task.outputs(module, tokens[:1]), task.outputs(module, tokens)
    assert torch.allclose(alone[0], together[0], atol=1e-6)


def test_each_row_of_next_word_batches_carries_on_its_text():
    task, _ = built(SMALL, text("next_word", 20))
    rows = torch.arange(7)[:, None].expand(7, 6)

    found = [b.inputs[:, 0].tolist() for b in task.batches(Shard(rows, rows), 3, generator(0))]

    assert found == [[0, 3, 5], [1, 4, 6], [2]]


def test_padding_counts_for_nothing_in_accuracy():
    task, _ = built(SMALL, text("next_word", 20))
    shard = Shard(torch.tensor([[1, 2, 0]]), torch.tensor([[1, 5, IGNORED]]))

    assert task.evaluate(lambda inputs: inputs, shard) == {"accuracy": 0.5}


@pytest.mark.parametrize("name", ["rnn", "mlp"])
def test_a_residual_forecaster_with_no_weights_is_persistence(name):
    info = series(5, 2, 3, 1, season=2)
    task, module = built({"name": name, "residual": True}, info)
    Model(module).vector.zero_()
    window = torch.arange(10.0).view(1, 5, 2)

    assert task.predict(module, window).flatten().tolist() == [6, 8, 6]
    assert persistence(info, window).flatten().tolist() == [6, 8, 6]


def test_augmenting_gives_each_image_its_own_shift_and_mirror():
    image = torch.arange(1, 10, dtype=torch.uint8).view(1, 1, 3, 3)
    padded = torch.nn.functional.pad(image[0, 0], (1,) * 4)
    crops = [padded[top : top + 3, left : left + 3] for top in range(3) for left in range(3)]

    found = augment(image.expand(400, 1, 3, 3), 1, True, generator(0))

    expected = {tuple(c.flatten().tolist()) for crop in crops for c in (crop, crop.flip(1))}
    assert set(map(tuple, found.flatten(1).tolist())) == expected
