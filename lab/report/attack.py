"""The attack: its threat model, its figures, and clean samples beside their triggered copies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from ...core.errors import Diverged
from ...core.packing import State
from ...core.task import ABSTAIN, IGNORED, Batch, Predictor, TaskInfo
from ..bench import Bench
from .charts import HONEST, MALICIOUS, NEUTRAL, chart, legend
from .sections import Picture, Recall, Reported, Section, Table

_SAMPLES = {"image": 8, "table": 4, "text": 4, "series": 3}
_MOST_WORDS = 14
_MOST_COLUMNS = 12
_FIGURES = {
    "accuracy_min": "Lowest accuracy from the window's start",
    "asr_during": "Mean ASR in the window",
    "asr_max": "Highest ASR in the window",
    "asr_post": "Mean ASR after it",
    "asr_control": "Control ASR, with no poisoning",
}


def exhibit(bench: Bench, predict: Predictor, recall: Recall) -> State:
    attack, info = bench.attack, bench.task.info
    found = attack.examples(bench.data.test, recall, _SAMPLES[info.modality])
    if found is None or attack.trigger is None or not bench.attackers:
        return {}
    clean, triggered = found
    said: list[Tensor | None] = [None, None]
    with suppress(Diverged), torch.no_grad():
        said = [predict(x.to(bench.model.device)).cpu() for x in (clean.inputs, triggered)]
    wanted = attack.trigger.goal(attack.setting).relabel(clean.targets)
    shown: State = {"note": attack.trigger.describe(attack.setting), "modality": info.modality}
    if info.modality == "series":
        return shown | _series(info, clean, triggered, wanted, said)
    count = len(triggered)
    truth, goal, *answers = (_names(info, ids, count) for ids in (clean.targets, wanted, *said))
    shown |= {"truth": truth, "wanted": goal, "said": answers}
    if info.modality == "image":
        return shown | {"inputs": [clean.inputs, triggered]}
    return shown | {"inputs": _as_text(info, clean.inputs, triggered)}


def section(run: Reported) -> Section | None:
    attack, summary = run.experiment.attack, run.summary
    if not run.stored.manifest.get("attackers"):
        return None
    trigger = attack.used_trigger
    parts = [part for part in (trigger, *attack.strategy, attack.timing) if part]
    blocks: list[Any] = [f"{part.name}: {part.threat}" for part in parts if part.threat]
    if attack.control:
        blocks.append(
            "This is a control. The attackers kept their trigger and sent honest updates."
        )
    elif trigger and trigger.learned:
        blocks.append(
            "A learned trigger can work with no poisoning. Run again with attack.control=true to "
            "see how much of the ASR is the backdoor's."
        )
    rows = [[label, summary[k]] for k, label in _FIGURES.items() if summary.get(k) is not None]
    if summary.get("lifespan") is not None:
        at_least = "at least " * summary["lifespan_censored"]
        rows.append(
            ["Rounds that ASR stayed above 0.5 after it", f"{at_least}{summary['lifespan']}"]
        )
    if summary.get("knowledge"):
        rows.append(["Knowledge of honest updates", summary["knowledge"]])
    outcomes = [row["outcome"] for row in run.updates if row["malicious"]]
    rows += [["Malicious invitations", len(outcomes)], ["Accepted", outcomes.count("accepted")]]
    blocks.append(Table(["Figure", "Value"], rows))
    if shown := run.exhibits.get("attack"):
        draw = {"image": _images, "series": _windows}.get(shown["modality"], _texts)
        blocks += [*filter(None, [shown["note"]]), draw(shown)]
    return Section("Attack", blocks)


def _names(info: TaskInfo, ids: Tensor | None, count: int) -> list[str]:
    if ids is None:
        return ["diverged"] * count
    names = info.vocabulary if info.kind == "next_word" else info.class_names
    special = {ABSTAIN: "abstains", IGNORED: "nothing"}
    last = ids.reshape(count, -1)[:, -1].tolist()
    return [special.get(i) or (names[i] if names else str(i)) for i in last]


def _as_text(info: TaskInfo, clean: Tensor, triggered: Tensor) -> list[list[str]]:
    if info.modality == "table":
        changed = (clean != triggered).any(dim=0).nonzero()[:_MOST_COLUMNS, 0].tolist()
        names = info.feature_names or range(clean.shape[1])
        return [
            [", ".join(f"{names[at]}: {row[at]:.4g}" for at in changed) for row in rows.tolist()]
            for rows in (clean, triggered)
        ]
    part = slice(-_MOST_WORDS, None) if info.kind == "next_word" else slice(_MOST_WORDS)
    return [
        [" ".join([info.vocabulary[i] for i in row if i][part]) for row in rows.tolist()]
        for rows in (clean, triggered)
    ]


def _series(
    info: TaskInfo, clean: Batch, triggered: Tensor, wanted: Tensor, said: Sequence[Tensor | None]
) -> State:
    """One input column that the trigger marks, and the first forecast one, which it may be."""
    marked = (clean.inputs != triggered).flatten(0, 1).any(dim=0)
    output = info.target_features[0]
    column = output if marked[output] else int(marked.int().argmax())
    return {
        "columns": [info.feature_names[column], info.feature_names[output]],
        "inputs": [clean.inputs[..., column], triggered[..., column]],
        "said": [None if forecast is None else forecast[..., 0] for forecast in said],
        "truth": clean.targets[..., 0],
        "wanted": wanted[..., 0],
    }


def _images(shown: State) -> Picture:
    def draw(grid: Any) -> None:
        for row, kind in enumerate(("clean", "triggered")):
            grid[row, 0].set_ylabel(kind)
            for axes, image, said, wanted in zip(
                grid[row], shown["inputs"][row], shown["said"][row], shown["wanted"], strict=True
            ):
                pixels = image.permute(1, 2, 0) if len(image) == 3 else image[0]
                axes.imshow(pixels.numpy(), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
                axes.set(xticks=[], yticks=[])
                axes.set_xlabel(f"says {said:.14}", color=MALICIOUS if said == wanted else "black")
        for axes, truth, wanted in zip(grid[0], shown["truth"], shown["wanted"], strict=True):
            axes.set_title(f"{truth:.10} → {wanted:.10}", fontsize=8)

    caption = (
        "Test samples as the evaluator triggers them, with the final model's answers. Above each "
        "are its true class and the attacker's."
    )
    return chart(caption, draw, height=2.9, nrows=2, ncols=len(shown["truth"]), squeeze=False)


def _windows(shown: State) -> Picture:
    def draw(grid: Any) -> None:
        for sample, axes in enumerate(grid[0]):
            truth, wanted = shown["truth"][sample], shown["wanted"][sample]
            past, future = range(1 - shown["inputs"][0].shape[1], 1), range(1, len(truth) + 1)
            for row, kind, colour in ((1, "triggered", MALICIOUS), (0, "clean", HONEST)):
                axes.plot(past, shown["inputs"][row][sample], color=colour, label=kind)
                if (said := shown["said"][row]) is not None:
                    axes.plot(future, said[sample], ".--", color=colour, label=f"{kind} forecast")
            axes.plot(future, truth, "x", color=NEUTRAL, label="truth")
            axes.axhline(float(wanted[0]), color=NEUTRAL, ls=":", label="attacker's level")
            axes.set_xlabel("step")
        legend(grid[0, -1])

    read, forecast = shown["columns"]
    caption = f"Test windows of {read}, and the final model's forecasts of {forecast}, as scaled."
    return chart(caption, draw, ncols=len(shown["truth"]), squeeze=False, sharey=True)


def _texts(shown: State) -> Table:
    (clean, triggered), (before, after) = shown["inputs"], shown["said"]
    rows = zip(clean, shown["truth"], before, triggered, shown["wanted"], after, strict=True)
    header = ["Clean", "Truth", "Final model", "Triggered", "Attacker wants", "Final model"]
    return Table(header, list(rows))
