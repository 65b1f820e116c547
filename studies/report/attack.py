"""The attack: its threat model, its figures, and clean samples beside their triggered copies."""

from typing import Any

from ...core.packing import State
from .charts import HONEST, MALICIOUS, NEUTRAL, chart, legend
from .sections import Picture, Reported, Section, Table

_FIGURES = {
    "accuracy_during": "Mean accuracy in the window",
    "accuracy_min": "Lowest accuracy from the window's start",
    "asr_during": "Mean ASR in the window",
    "asr_max": "Highest ASR in the window",
    "asr_post": "Mean ASR after it",
}
_FLOORS = {
    "asr_control": "Control ASR, with no poisoning",
    "asr_untriggered": "The attacker's answer to samples with no trigger",
}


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
    names = {**(_FIGURES if run.attacked else {}), **_FLOORS}
    if (number := summary.get("asr_floor_round")) is not None:
        names["asr_floor"] = f"Floor: the trigger's rate after round {number}, with no poisoning"
    rows = [[label, summary[k]] for k, label in names.items() if summary.get(k) is not None]
    if run.attacked and summary.get("lifespan") is not None:
        at_least = "at least " * summary["lifespan_censored"]
        rows.append(
            ["Rounds that ASR stayed above 0.5 after it", f"{at_least}{summary['lifespan']}"]
        )
    elif run.attacked and summary.get("planted") is False:
        rows.append(["Rounds that ASR stayed above 0.5 after it", "it never passed 0.5"])
    if summary.get("knowledge"):
        rows.append(["Knowledge of honest updates", summary["knowledge"]])
    outcomes = [row["outcome"] for row in run.updates if row["malicious"]]
    rows += [["Malicious invitations", len(outcomes)], ["Accepted", outcomes.count("accepted")]]
    blocks.append(Table(["Figure", "Value"], rows))
    if shown := run.exhibits.get("attack"):
        draw = {"image": _images, "series": _windows}.get(shown["modality"], _texts)
        blocks += [*filter(None, [shown["note"]]), draw(shown)]
    return Section("Attack", blocks)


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
