"""One suite over every defense and optimiser."""

import pytest
import torch
from pretend_cuda import CPU, DEVICE, pretend_cuda

from fedsiege import testing
from fedsiege.core.errors import InputError
from fedsiege.core.search import Choice
from fedsiege.core.updates import Updates
from fedsiege.defenses.base import Defense
from fedsiege.defenses.registry import DEFENSES
from fedsiege.testing import defenses as checks
from fedsiege.testing._trial import HOSTILE, Harness

# Less training and sampling than the defaults, and histories short enough to matter in four rounds.
QUICK = {
    "crfl": {"copies": 3},
    "deepsight": {"samples": 16, "seeds": 2},
    "fldetector": {"window": 1, "gap_samples": 2},
    "indicator": {"samples": 20, "epochs": 1},
    "rflbat": {"max_clusters": 3, "gap_samples": 2},
    "trust_rate": {"full": 1},
    "snowball": {"warmup": 1, "first_epochs": 1, "later_epochs": 0, "growth": 0.3},
}
LENGTHS = {"bound", "tau", "sigma", "eval_sigma", "rho", "intercept"}
NOTHING_TO_TUNE = {"fedavg", "fedavg_weighted", "fednova", "ad_multi_krum", "secure_sum"}
AVERAGING = {"fedavg", "bucketing", "secure_sum", "purification"}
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


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - AVERAGING))
def test_no_rule_is_the_mean_in_disguise(name):
    """Buckets of equal size do average to the mean, until a rule follows them."""
    harness, gaps = Harness(quick(name)), []
    for _ in range(checks.ROUNDS):
        rows, width = harness.rows(), harness.layout.trainable
        rows[HOSTILE] *= 5
        mean, start = rows.mean(dim=0)[:width], harness.vector[:width]
        gaps.append((harness.play(rows).vector[:width] - start - mean).norm() / mean.norm())
        if gaps[-1] > 0.01:
            break

    assert max(gaps) > 0.01


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - {"fldetector"}))
def test_the_matrix_goes_to_the_device_once_and_nothing_of_its_width_comes_back(name):
    """FLDetector keeps its rows for each client on the host, by design."""
    with pretend_cuda() as device:
        harness = Harness(quick(name), DEVICE)
        rows, width = harness.rows(), harness.layout.trainable
        harness.open()
        device.moves = {DEVICE: [], CPU: []}
        harness.close(rows)

    assert len(rows) <= device.moves[DEVICE].count(width) < 2 * len(rows)  # row by row
    assert not [size for size in device.moves[CPU] if size and size % width == 0]


@pytest.mark.slow  # torch takes seconds to load its meta kernels
@pytest.mark.parametrize("name", ["fedavg", "fedavg_weighted", "median", "trimmed_mean", "rlr"])
def test_rules_that_decide_nothing_run_on_meta_tensors(name):
    harness = Harness(name)
    _, context = harness.pipeline._with_contexts(harness.vector)[0]

    result = harness.stages[0].aggregate(Updates(torch.empty(10, 7, device="meta")), context)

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


@pytest.mark.parametrize("name", NAMES)
def test_every_number_has_a_limit(name):
    for option in DEFENSES.get(name).model_fields:
        with pytest.raises(InputError, match=option):
            DEFENSES.build({"name": name, option: 10**31 if option in LENGTHS else 10**12})


def ends_of_search_ranges(name):
    for option, span in DEFENSES.get(name).search_ranges.items():
        for value in span.values if isinstance(span, Choice) else (span.low, span.high):
            yield option, f"{value}x" if getattr(span, "relative", False) else value


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - NOTHING_TO_TUNE))
def test_the_ends_of_each_search_range_are_valid_options(name):
    assert DEFENSES.get(name).search_ranges
    for option, given in ends_of_search_ranges(name):
        assert DEFENSES.build({"name": name, option: given}).spec()[option] == given


@pytest.mark.parametrize("name", sorted(set(ON_THE_SERVER) - NOTHING_TO_TUNE))
def test_tuning_cannot_leave_a_robust_rule_bearing_no_attacker(name):
    is_robust = DEFENSES.build(name).bears(20) > 0

    for option, given in ends_of_search_ranges(name):
        assert DEFENSES.build({"name": name, option: given}).bears(20) >= is_robust, option


def test_a_check_that_needs_a_gpu_says_that_it_skipped(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    testing.check_defense("fedavg")

    assert "skipped 'agrees on a gpu'" in caplog.text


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
