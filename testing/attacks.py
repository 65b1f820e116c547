"""What every trigger and strategy promises. Each check takes a name or `{name: ..., option: ...}`.

A method runs on the first small task that it accepts: images, a table, text or a time series.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from ..attacks.attack import SUITED
from ..attacks.registry import STRATEGIES, TRIGGERS
from ..core import seeds
from ..core.errors import Cancelled, InputError
from ..core.packing import pack
from ..core.work import Result
from ._colluders import Colluders, small_data
from ._trial import TINY_CNN

Spec = str | Mapping[str, Any]
Check = Callable[[Spec], None]
Rig = Callable[[], Colluders]

_BRIEF: dict[str, Any] = {"samples": 16, "recipe": {"epochs": 1}, "training": {"epochs": 2}}


def stamps_a_valid_copy(spec: Spec) -> None:
    rig = _with_trigger(spec)
    rig.play()
    info, inputs = rig.data.info, rig.task.raw(rig.data.test[:16]).inputs
    cases = [inputs, *([inputs * 0, inputs * 0 + 1] if info.modality == "image" else [])]
    for clean in cases:
        before = clean.clone()
        stamped = rig.stamp()(clean)
        assert torch.equal(clean, before), "the stamp wrote into its inputs"
        assert (stamped.shape, stamped.dtype) == (clean.shape, clean.dtype), (
            f"the stamp turned {clean.dtype} {clean.shape} into {stamped.dtype} {stamped.shape}"
        )
        low, high = (float(end) for end in stamped.aminmax())
        limits = {"image": (0, 1), "text": (0, len(info.vocabulary) - 1)}
        least, most = limits.get(info.modality, (-1e38, 1e38))
        assert least <= low <= high <= most, (
            f"stamped values run from {low} to {high}, outside the valid {least} to {most}"
        )
    assert not torch.equal(rig.stamp()(inputs), inputs), "the stamp changed nothing"


def searches_without_changing_the_model(spec: Spec) -> None:
    rig = _with_trigger(spec)
    turn, trigger = rig.turn(), rig.trigger
    assert trigger
    state = trigger.initial(rig.setting)
    before = pack([turn.work.model.state_dict(), turn.work.start, state])
    trigger.search(turn, state)
    assert pack([turn.work.model.state_dict(), turn.work.start, state]) == before, (
        "the search changed the global model, its BatchNorm statistics or the state it was given"
    )


def gives_the_evaluator_one_trigger(spec: Spec) -> None:
    rig = _with_trigger(spec)
    rig.play()
    rig.data = replace(rig.data, test=rig.data.test[:32])
    inputs = rig.task.raw(rig.data.test).inputs
    stamped = []
    for seed in (1, 2):
        with seeds.seeded(seed):
            stamped.append(rig.stamp()(inputs))
    assert torch.equal(*stamped), "two evaluators stamp differently. Draw from setting.scene.seed"
    asr = rig.measure()["asr"]
    assert asr is not None and 0 <= asr <= 1, f"ASR is {asr}"


def _answers_soundly(rig: Rig) -> None:
    """Two runs of two rounds agree, record plain figures, and write into nothing they were lent."""
    runs = []
    for seed, members in ((1, rig()), (2, rig())):
        stored, sent = pack(members.data.train.inputs), []
        labels = members.data.train.targets.clone()
        for round in (1, 2):
            with seeds.seeded(seed):
                results = members.play((0, 1), round)
            for client, result in results.items():
                _assert_sendable(members, result)
                start = members.works[client].start
                assert torch.equal(start, members.model.vector), "it wrote into work.start"
                sent.append(result.delta)
            members.step(result.delta / 10 for result in results.values())
        untouched = pack(members.data.train.inputs) == stored
        assert untouched and torch.equal(members.data.train.targets, labels), "it changed its shard"
        runs.append(torch.stack(sent))
    assert torch.equal(*runs), "a second run differs. Draw from turn.work.generator() only"


def _outlives_its_leader(rig: Rig) -> None:
    members = rig()
    _assert_sendable(members, members.play((0, 1), absent=[0])[1])


def _stops_when_cancelled(rig: Rig) -> None:
    members, asked = rig(), []

    def interrupt() -> None:
        asked.append(True)
        raise Cancelled

    try:
        members.play(interrupt=interrupt)
    except Cancelled:
        assert len(asked) == 1, "it carried on after Cancelled. Let that exception through"
    else:
        assert not asked, "it swallowed Cancelled. Let that exception through"


def _assert_sendable(members: Colluders, result: Result) -> None:
    delta, vector = result.delta, members.model.vector
    assert (delta.shape, delta.dtype) == (vector.shape, vector.dtype), (
        f"the update is {delta.dtype} {delta.shape}, and the model {vector.dtype} {vector.shape}"
    )
    assert delta.isfinite().all(), "the update holds NaN or infinity"
    json.dumps(result.details, allow_nan=False)


def _with_trigger(spec: Spec) -> Colluders:
    modality = TRIGGERS.build(spec).modality
    model = TINY_CNN if modality == "image" else None
    return Colluders(data=small_data(modality), model=model, trigger=spec, **_BRIEF)


def _with_strategy(spec: Spec) -> Colluders:
    STRATEGIES.build(spec)
    refusals = []
    for modality, trigger in SUITED.items():
        model = TINY_CNN if modality == "image" else None
        attack: dict[str, Any] = {"trigger": trigger, "strategy": spec, "schedule": "continuous"}
        try:
            return Colluders(data=small_data(modality), model=model, **attack, **_BRIEF)
        except InputError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _on(build: Callable[[Spec], Colluders], check: Callable[[Rig], None]) -> Check:
    def run(spec: Spec) -> None:
        check(lambda: build(spec))

    run.__name__ = check.__name__.lstrip("_")
    return run


_OF_BOTH = (_answers_soundly, _outlives_its_leader, _stops_when_cancelled)

TRIGGER_CHECKS: tuple[Check, ...] = (
    stamps_a_valid_copy,
    searches_without_changing_the_model,
    gives_the_evaluator_one_trigger,
    *(_on(_with_trigger, check) for check in _OF_BOTH),
)
STRATEGY_CHECKS: tuple[Check, ...] = tuple(_on(_with_strategy, check) for check in _OF_BOTH)
