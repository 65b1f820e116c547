"""One suite over every defense and optimiser."""

import pytest
import torch
from second_device import CPU, DEVICE, second_device

from fedsiege.core.updates import Updates
from fedsiege.defenses.base import Defense
from fedsiege.defenses.registry import DEFENSES
from fedsiege.testing import defenses as checks
from fedsiege.testing._trial import HOSTILE, Trial

# Less training and sampling than the defaults, and histories short enough to matter in four rounds.
QUICK = {
    "crfl": {"copies": 3},
    "deepsight": {"samples": 16, "seeds": 2},
    "fldetector": {"window": 1, "gap_samples": 2},
    "indicator": {"samples": 20, "epochs": 1},
    "rflbat": {"max_clusters": 3, "gap_samples": 2},
    "snowball": {"warmup": 1, "first_epochs": 1, "later_epochs": 0, "growth": 0.3},
}
NAMES = DEFENSES.names()
ON_THE_SERVER = [name for name in NAMES if not DEFENSES.get(name).overrides("client_hook")]
WITH_PRESETS = [name for name in NAMES if DEFENSES.get(name).backfed("cifar10")]
ON_THE_CPU = [check for check in checks.DEFENSE_CHECKS if check is not checks.agrees_on_a_gpu]


def quick(name, **options):
    return {"name": name, **options, **QUICK.get(name, {})}


@pytest.mark.parametrize("check", ON_THE_CPU)
@pytest.mark.parametrize("name", NAMES)
def test_every_defense_keeps_the_promises(name, check):
    check(quick(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_PRESETS)
def test_the_backfed_variant_keeps_them_too(name):
    spec = quick(name, **DEFENSES.get(name).backfed("cifar10"))

    checks.survives_a_checkpoint(spec)
    checks.bears_any_number_of_updates(spec)
    checks.contains_huge_updates(spec)


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - {"fedavg", "bucketing"}))
def test_no_rule_is_the_mean_in_disguise(name):
    """Buckets of equal size do average to the mean, until a rule follows them."""
    trial, gaps = Trial(quick(name)), []
    for _ in range(checks.ROUNDS):
        rows, width = trial.rows(), trial.layout.trainable
        rows[HOSTILE] *= 5
        mean, start = rows.mean(dim=0)[:width], trial.vector[:width]
        gaps.append((trial.play(rows).vector[:width] - start - mean).norm() / mean.norm())
        if gaps[-1] > 0.01:
            break

    assert max(gaps) > 0.01


@pytest.mark.parametrize("rounds", [1, pytest.param(checks.ROUNDS, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", NAMES)
def test_the_accelerator_path_mixes_no_devices_and_gives_the_same_verdicts(
    name, rounds, monkeypatch
):
    monkeypatch.setattr(checks, "ROUNDS", rounds)
    with second_device():
        checks.agrees_with_the_cpu(quick(name), DEVICE)


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - {"fldetector"}))
def test_the_matrix_goes_to_the_device_once_and_nothing_of_its_width_comes_back(name):
    """FLDetector keeps its rows for each client on the host, by design."""
    with second_device() as device:
        trial = Trial(quick(name), DEVICE)
        rows, width = trial.rows(), trial.layout.trainable
        trial.open()
        device.moves = {DEVICE: [], CPU: []}
        trial.close(rows)

    assert device.moves[DEVICE].count(len(rows) * width) == 1
    assert not [size for size in device.moves[CPU] if size and size % width == 0]


def test_the_pretend_device_refuses_what_cuda_would():
    with second_device():
        there = torch.ones(3, device=DEVICE)
        assert (there * torch.tensor(2.0)).cpu().tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            there.exp() + torch.ones(3)
        with pytest.raises(RuntimeError, match="generator"):
            there.normal_(generator=torch.Generator())
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()


@pytest.mark.slow  # torch takes seconds to load its meta kernels
@pytest.mark.parametrize("name", ["fedavg", "fedavg_weighted", "median", "trimmed_mean", "rlr"])
def test_rules_that_decide_nothing_run_on_meta_tensors(name):
    trial = Trial(name)
    _, context = trial.engine._with_contexts(trial.vector)[0]

    result = trial.stage.aggregate(Updates(torch.empty(10, 7, device="meta")), context)

    assert result.vector.is_meta and result.vector.shape == (7,)


@pytest.mark.gpu
@pytest.mark.parametrize("name", NAMES)
def test_cpu_and_gpu_verdicts_agree(name):
    checks.agrees_on_a_gpu(quick(name))


@pytest.mark.parametrize("name", NAMES)
def test_the_catalogue_has_something_to_say(name):
    method = DEFENSES.get(name)

    assert method.assumes and method.cost
    assert all(field.description for field in method.model_fields.values())


class Scribbler(Defense):
    def transform(self, updates, context):
        context.vector.zero_()
        return updates


class Gambler(Defense):
    def adjust(self, step, counted, context):
        return step + torch.rand_like(step)


class Forgetful(Defense):
    def adjust(self, step, counted, context):
        setting = vars(context.setting)
        setting["rounds_seen"] = setting.get("rounds_seen", 0) + 1
        return step * setting["rounds_seen"]


class Normaliser(Defense):
    def transform(self, updates, context):
        return updates.scaled(1 / updates.norms)


@pytest.mark.parametrize(
    ("broken", "check", "complaint"),
    [
        (Scribbler, checks.leaves_its_inputs_alone, "wrote into the global model"),
        (Gambler, checks.draws_only_from_its_own_streams, "context.generator"),
        (Forgetful, checks.survives_a_checkpoint, "context.state"),
        (Normaliser, checks.bears_zero_and_identical_updates, "zero updates"),
    ],
)
def test_the_checks_catch_a_broken_defense(broken, check, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(broken())
