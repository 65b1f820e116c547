"""Defenses on state_dicts, with no server."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from fedsiege.core.errors import InputError
from fedsiege.core.packing import pack
from fedsiege.core.seeds import seeded
from fedsiege.defenses.registry import DEFENSES
from fedsiege.integrations.pipeline import Pipeline

QUICK = {"deepsight": {"samples": 8, "seeds": 1}, "indicator": {"samples": 12, "epochs": 1}}
ONE_OF_EACH_KIND = {"median", "krum", "foolsgold", "fltrust", "indicator", "fldetector", "floral"}
ON_THE_SERVER = [
    pytest.param(name, marks=() if name in ONE_OF_EACH_KIND else pytest.mark.slow)
    for name in DEFENSES.names()
    if not DEFENSES.get(name).overrides("client_hook")
]


@pytest.fixture(autouse=True)
def fixed_stream():
    with seeded(0):
        yield


def classifier():
    module = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3))
    return module, (torch.rand(30, 1, 4, 4), torch.arange(30) % 3)


def forecaster():
    module = nn.Sequential(nn.Flatten(), nn.Linear(8, 6), nn.Unflatten(1, (3, 2)))
    return module, (torch.rand(12, 4, 2), torch.rand(12, 3, 2))


def replies(model, count=7, spread=0.01):
    def moved(value):
        return value + spread * torch.randn_like(value) if value.is_floating_point() else value + 5

    return {f"site-{n}": {key: moved(value) for key, value in model.items()} for n in range(count)}


def claims(clients):
    counts = {client: 2 + place for place, client in enumerate(clients)}
    return {"num_examples": counts, "steps": counts}


def line(*values):
    return {client: {"w": torch.tensor([float(value)])} for client, value in enumerate(values)}


def test_a_round_by_hand():
    pipeline = Pipeline({"name": "multi_krum", "f": 1, "m": 4}, server_lr=0.5)
    outcome = pipeline.step({"w": torch.tensor([10.0])}, line(10, 11, 12, 14, 60))

    assert outcome.model["w"].item() == 10 + 0.5 * (0 + 1 + 2 + 4) / 4
    assert [v.outcome for v in outcome.verdicts.values()] == [*["accepted"] * 4, "filtered"]
    assert outcome.verdicts[4].scores == {"multi_krum": 46**2 + 48**2}


@pytest.mark.parametrize("name", ON_THE_SERVER)
def test_every_defense_ignores_arrival_order_and_resumes_from_a_file(name, tmp_path):
    module, root = forecaster() if "forecaster" in DEFENSES.get(name).needs else classifier()
    spec, model = {"name": name, **QUICK.get(name, {})}, copy.deepcopy(module.state_dict())
    first, before = Pipeline(spec, model=module, root=root), copy.deepcopy(model)
    first.save(tmp_path / "state")
    for _ in range(2):
        second = Pipeline(spec, model=module, root=root)
        second.load(tmp_path / "state")
        sent = first.broadcast(model, 7)
        second.broadcast(model, 7)
        clients = replies(sent)
        outcome = first.step(sent, clients, **claims(clients))
        again = second.step(model, dict(reversed(clients.items())), **claims(clients))
        second.save(tmp_path / "state")

        assert outcome.verdicts == again.verdicts and list(again.verdicts) == sorted(clients)
        assert_close(outcome.model, again.model, rtol=0, atol=0)
        model = outcome.model
    assert_close(module.state_dict(), before, rtol=0, atol=0)
    module.load_state_dict(model)
    assert model.get("1.num_batches_tracked", 0) == 0


@pytest.mark.parametrize("name", ["fedavg", "weak_dp", "flame", "fednova"])
def test_without_a_module_counters_stay_and_variances_are_floored_but_get_no_noise(name):
    model = classifier()[0].state_dict()
    clients = replies(model)
    for reply in clients.values():
        reply["1.running_var"], reply["1.running_mean"] = torch.tensor([-3.0, 1]), torch.zeros(2)
    new = Pipeline(name, server_lr=10).step(model, clients, **claims(clients)).model

    assert new["1.running_var"].tolist() == [0, 1] and new["1.running_mean"].tolist() == [0, 0]
    assert new["1.num_batches_tracked"] == 0 and new["1.num_batches_tracked"].dtype == torch.int64


def test_frozen_tensors_stay_and_tied_ones_count_once():
    module = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1, bias=False))
    module[1].weight = module[0].weight
    module[0].bias.requires_grad_(False)
    model = module.state_dict()
    reply = {key: value + 3 for key, value in model.items()}
    outcome = Pipeline("weak_dp", model=module).step(model, {0: reply})

    assert outcome.verdicts[0].scores["weak_dp.norm"] == pytest.approx(3)
    assert outcome.model["0.bias"] == model["0.bias"]
    assert outcome.model["0.weight"] == outcome.model["1.weight"] != model["0.weight"]


def test_arrays_and_half_precision_keep_their_type_and_stay_finite():
    model = {"w": np.zeros(2, np.float16)}
    new = Pipeline("fedavg").step(model, {np.int64(3): {"w": np.array([1, 1e30])}}).model["w"]

    assert new.dtype == torch.float16 and new.tolist() == [1, 65504]


@pytest.mark.parametrize(
    ("reply", "count", "reason"),
    [
        ({"w": torch.tensor([float("nan")])}, 1, "NaN or infinity"),
        ({"w": torch.tensor([1e300], dtype=torch.float64)}, 1, "NaN or infinity"),
        ({"w": torch.ones(2)}, 1, "shape (2,)"),
        ({"w": torch.ones(1, dtype=torch.complex64)}, 1, "complex64"),
        ({"module.w": torch.ones(1)}, 1, "lacks w"),
        ({"w": "text"}, 1, "only tensors or arrays"),
        (None, 1, "NoneType"),
        ({"w": torch.ones(1)}, -1, "num_examples"),
        ({"w": torch.ones(1)}, float("nan"), "num_examples"),
        ({"w": torch.ones(1)}, 10**400, "num_examples"),
    ],
)
def test_a_bad_reply_is_invalid_and_the_round_goes_on(reply, count, reason):
    clients, counts = line(0, 4, 8) | {0: reply}, {0: count, 1: 3, 2: 1}
    outcome = Pipeline("fedavg_weighted").step({"w": torch.zeros(1)}, clients, num_examples=counts)

    assert outcome.model["w"].item() == 5
    assert outcome.verdicts[0].outcome == "invalid" and reason in outcome.verdicts[0].reason


def test_a_short_or_empty_round_is_reported():
    pipeline, model = Pipeline("krum"), {"w": torch.ones(1)}

    assert pipeline.step(model, {}).model == model
    assert "coordinate median" in pipeline.step(model, line(1, 5)).fallback
    assert pipeline.step(model, line(1, 5, 6)).fallback is None
    assert pipeline.round == 3


@pytest.mark.parametrize("name", ["fedavg_weighted", "fednova"])
def test_a_rule_that_needs_counts_does_not_quietly_average(name):
    with pytest.raises(InputError, match="plain mean unless"):
        Pipeline(name).step({"w": torch.ones(1)}, line(1, 2))


def test_crfl_predicts_by_vote():
    module, (inputs, labels) = classifier()
    options = {"name": "crfl", "copies": 2, "eval_sigma": 1e-9}
    predict = Pipeline(options, model=module, root=(inputs, labels)).predictor(module.state_dict())

    assert torch.equal(predict(inputs), module.eval()(inputs).argmax(dim=1))


@pytest.mark.parametrize("through_a_file", [False, True])
def test_a_round_that_is_broadcast_again_is_the_same_round(through_a_file, tmp_path):
    module, root = classifier()
    pipeline, model = Pipeline("challenge", model=module, root=root), module.state_dict()
    first = pipeline.broadcast(model, 7)
    if through_a_file:
        pipeline.save(tmp_path / "state")
        pipeline.load(tmp_path / "state")

    assert_close(pipeline.broadcast(model, 7), first, rtol=0, atol=0)


def test_indicator_cannot_be_run_without_its_broadcast():
    module, root = classifier()
    pipeline = Pipeline({"name": "indicator", **QUICK["indicator"]}, model=module, root=root)

    with pytest.raises(InputError, match="broadcast"):
        pipeline.step(module.state_dict(), replies(module.state_dict()))


@pytest.mark.parametrize(
    ("defense", "options", "message"),
    [
        ("fltrust", {}, r"root=\(inputs, targets\)"),
        ("local_dp", {}, "changes how clients train"),
        ({"name": "ad_multi_krum", "oracle": True}, {}, "Leave oracle off"),
        (["median", "krum"], {}, "Put krum before median"),
        ("median", {"server_lr": 0}, "server_lr: should be greater than 0"),
        ("median", {"training": {"epoch": 1}}, "Did you mean 'epochs'"),
        ("median", {"device": "tpu"}, "expected auto, cpu"),
        ("median", {"model": {}}, "Give an nn.Module"),
        ("flare", {"model": nn.Linear(2, 2), "root": ([[0.0] * 3], [0])}, "gives no tensor"),
        ("flare", {"model": nn.Linear(2, 2), "root": ([[0.0] * 2], [2])}, "one of those classes"),
        ("flare", {"model": nn.Linear(2, 2), "root": ([[0.0] * 2], [1.0])}, "as integers"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_built(defense, options, message):
    with pytest.raises(InputError, match=message):
        Pipeline(defense, **options)


def test_mixed_ids_and_another_pipelines_state_are_refused(tmp_path):
    pipeline, model, file = Pipeline("centered_clipping"), {"w": torch.zeros(1)}, tmp_path / "state"
    with pytest.raises(InputError, match="all integers or all strings"):
        pipeline.step(model, {1: model, "a": model})
    pipeline.step(model, line(1))
    pipeline.save(file)

    with pytest.raises(InputError, match="same defenses and options"):
        Pipeline("median").load(file)
    (other := Pipeline("centered_clipping")).load(file)
    with pytest.raises(InputError, match="another model"):
        other.step({"v": torch.zeros(1)}, {})
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(InputError, match="not a saved pipeline"):
        other.load(file)


@pytest.mark.parametrize(
    ("defense", "options", "invalid"),
    [
        ("fedavg_weighted", {}, [0]),
        ("fedavg_weighted", {"typical_samples": 2}, [0, 4]),
        ("fedavg_weighted", {"max_samples": 10**6}, []),
        ("fedavg_weighted", {"max_samples": {0: 10**6, 1: 10, 2: 10, 3: 5, 4: 99}}, [3]),
        ("median", {}, []),
    ],
)
def test_a_sample_count_past_the_limit_is_invalid(defense, options, invalid):
    counts = dict(enumerate([10**6, 10, 10, 10, 99]))
    clients = {client: {"w": torch.ones(1)} for client in counts}

    step = Pipeline(defense, **options).step({"w": torch.zeros(1)}, clients, num_examples=counts)

    assert [c for c, verdict in step.verdicts.items() if verdict.outcome == "invalid"] == invalid


def test_a_file_of_the_first_format_carries_on_under_its_own_options(tmp_path):
    specs = [
        {"name": "alignins", "sparsity": 0.3, "lambda_s": 1.0, "lambda_c": 1.0},
        {"name": "norm_clipping", "bound": 1.0},
    ]
    saved = {"format": "fedsiege pipeline 1", "defense": specs, "round": 3}
    (path := tmp_path / "state").write_bytes(
        pack(saved | {"invited": 0, "layout": None, "stages": {}})
    )
    pipeline = Pipeline(["alignins", "norm_clipping"])

    pipeline.load(path)
    step = pipeline.step({"w": torch.zeros(1)}, {c: {"w": torch.tensor([8.0])} for c in range(3)})

    assert (pipeline.round, step.model["w"].item()) == (4, pytest.approx(1))
    with pytest.raises(InputError, match="same defenses and options"):
        Pipeline(["alignins", {"name": "norm_clipping", "bound": 2}]).load(path)


def test_challenges_noise_is_taken_out_when_no_update_stays():
    module, root = classifier()
    pipeline, model = Pipeline("challenge", model=module, root=root), module.state_dict()
    sent = pipeline.broadcast(model, 3)

    step = pipeline.step(sent, dict.fromkeys(range(3), sent))

    torch.testing.assert_close(step.model, dict(model))
