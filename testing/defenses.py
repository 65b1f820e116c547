"""What every defense promises. Each check takes a name, `{name: ..., option: ...}` or a list."""

import json
from collections.abc import Callable
from unittest import SkipTest

import torch

from ..core import seeds
from ..core.packing import pack
from ..defenses.pipeline import Step
from ._breakdown import bears_the_attackers_that_it_claims
from ._trial import HOSTILE, Harness, Spec

ROUNDS = 4
"""Enough for a defense's memory of one round to change a later one."""


def leaves_its_inputs_alone(spec: Spec) -> None:
    harness = Harness(spec)
    root = harness.setting.root
    assert root
    for _ in range(ROUNDS):
        rows = harness.rows()
        given = {
            "the updates": rows,
            "the global model": harness.vector,
            "the root data": [root.inputs, root.targets],
            "a tensor in its state, which it should replace instead": harness.pipeline.state(),
        }
        before = {name: pack(value) for name, value in given.items()}
        harness.play(rows)
        for name, value in given.items():
            assert pack(value) == before[name], f"round {harness.round} wrote into {name}"


def draws_only_from_its_own_streams(spec: Spec) -> None:
    first, second = Harness(spec), Harness(spec)
    for _ in range(2):
        with seeds.seeded(1):
            expected = first.play()
        with seeds.seeded(2):
            found = second.play()
        _assert_same(expected, found, "on a second run. Draw from context.generator() only")


def survives_a_checkpoint(spec: Spec) -> None:
    steady, interrupted = Harness(spec), Harness(spec)
    for _ in range(ROUNDS):
        interrupted = interrupted.resumed()
        _assert_same(
            steady.play(), interrupted.play(), "after a resume. Keep all memory in context.state"
        )


def bears_any_number_of_updates(spec: Spec) -> None:
    harness = Harness(spec)
    for count in range(harness.setting.invited + 1):
        step = harness.play(harness.rows()[:count])
        _assert_finite(step, f"{count} updates")
        assert len(step.kept) == count, f"{count} updates got {len(step.kept)} verdicts"
        if count < harness.pipeline.min_updates and not step.privacy:
            assert step.fallback, f"{count} updates are too few, and no fallback was recorded"


def bears_zero_and_identical_updates(spec: Spec) -> None:
    for kind in ("zero", "identical"):
        harness = Harness(spec)
        for _ in range(2):
            rows = harness.rows()
            rows[:] = 0 if kind == "zero" else rows[0].clone()
            _assert_finite(harness.play(rows), f"{kind} updates")


def contains_huge_updates(spec: Spec) -> None:
    """It may let them through or lose the round, but never raises or keeps a non-finite model."""
    for hostile in (HOSTILE, slice(None)):
        harness = Harness(spec)
        harness.play()
        for value in (1e38, 3e38, -3e38, None):
            rows = harness.rows()
            if value is not None:
                rows[hostile] = value * rows[hostile].sign() if value < 0 else value
            step = harness.play(rows)
            assert step.vector.isfinite().all(), f"updates of {value} left a non-finite model"
            _assert_recordable(step)


def keeps_variances_from_going_negative(spec: Spec) -> None:
    harness = Harness(spec)
    variances = [entry for entry in harness.layout.buffers if entry.name.endswith("running_var")]
    for _ in range(2):
        rows = harness.rows()
        rows[:, harness.layout.trainable :] -= 100
        harness.open()
        for when, vector in (("broadcast", harness.vector), ("new", harness.close(rows).vector)):
            for entry in variances:
                assert (entry.view(vector) >= 0).all(), f"the {when} {entry.name} is negative"


def agrees_on_a_gpu(spec: Spec) -> None:
    if not torch.cuda.is_available():
        raise SkipTest("there is no CUDA device")
    agrees_with_the_cpu(spec, torch.device("cuda", 0))


def agrees_with_the_cpu(spec: Spec, device: torch.device) -> None:
    """Verdicts only, since a device has random streams of its own."""
    here, there = Harness(spec), Harness(spec, device)
    for _ in range(ROUNDS):
        there = there.resumed()  # a checkpoint gives every tensor back on the CPU
        there.vector = here.vector.to(device)
        expected, found = here.play(), there.play()
        assert found.vector.device == device, f"the new model is on {found.vector.device}"
        assert found.kept == expected.kept, f"kept {found.kept} on {device}, not {expected.kept}"


def _assert_same(expected: Step, found: Step, when: str) -> None:
    assert found.kept == expected.kept, f"the verdicts differ {when}"
    assert found.scores == expected.scores, f"the scores differ {when}"
    assert torch.equal(found.vector, expected.vector), f"the model differs {when}"


def _assert_finite(step: Step, given: str) -> None:
    assert not step.discarded, f"{given} gave a result that is not finite"
    _assert_recordable(step)


def _assert_recordable(step: Step) -> None:
    try:
        json.dumps([step.scores, step.reasons, step.notes], allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"its notes cannot be recorded as JSON: {error}") from None


DEFENSE_CHECKS: tuple[Callable[[Spec], None], ...] = (
    leaves_its_inputs_alone,
    draws_only_from_its_own_streams,
    survives_a_checkpoint,
    bears_any_number_of_updates,
    bears_zero_and_identical_updates,
    contains_huge_updates,
    bears_the_attackers_that_it_claims,
    keeps_variances_from_going_negative,
    agrees_on_a_gpu,
)
