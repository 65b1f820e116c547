"""The breakdown check: the attackers that a defense claims to bear cannot make its step long."""

from collections.abc import Callable, Iterator

from torch import Tensor

from ..core.layout import Layout
from ..core.updates import norm
from ._trial import Harness, Spec

SIZES = (1e4, 1e30)
SLACK = 10
"""How many times longer than with no attacker a step may be."""

Forgery = Callable[[Tensor], Tensor]
"""From the attackers' honest rows to what they send."""


def bears_the_attackers_that_it_claims(spec: Spec) -> None:
    """In the weights, in the buffers, and in what it carries into the next round."""
    clean = Harness(spec)
    if not (borne := clean.pipeline.bears(clean.setting.invited)):
        return
    usual = [_lengths(clean, clean.rows(hostile=[])) for _ in range(2)]
    for attackers in sorted({1, borne}):
        for what, forge in _forgeries(clean.layout):
            harness = Harness(spec)
            rows = harness.rows(hostile=[])
            # Colluders who send the others' mean are what a rule by distance likes best.
            rows[:attackers] = forge(rows[attackers:].mean(dim=0).repeat(attackers, 1))
            attacked = _lengths(harness, rows)
            after = _lengths(harness, harness.rows(hostile=[]))
            rounds = {"": attacked, " a round later": after}
            for (when, found), expected in zip(rounds.items(), usual, strict=True):
                for part, length in found.items():
                    assert length <= SLACK * expected[part], (
                        f"it claims to bear {borne} of {len(rows)}, but {attackers} with {what} "
                        f"moved {part} by {length:.3g}{when}, where honest rows give about "
                        f"{expected[part]:.3g}. Mend the rule, or lower what `bears` returns"
                    )


def _forgeries(layout: Layout) -> Iterator[tuple[str, Forgery]]:
    inner = layout.parameters[len(layout.parameters) // 2]
    places = {
        "every weight": slice(layout.trainable),
        inner.name: inner.span,
        "the buffers": slice(layout.trainable, None),
    }
    for name, span in places.items():
        for size in SIZES:

            def forge(rows: Tensor, span: slice = span, size: float = size) -> Tensor:
                rows[:, span] = size
                if size == SIZES[0]:  # at the smaller size they differ from each other too
                    rows[1::2, span] *= -0.5
                return rows

            yield f"{size:g} in {name}", forge


def _lengths(harness: Harness, rows: Tensor) -> dict[str, float]:
    """How far a round moves each part. It counts as no less than an honest row would."""
    width, start = harness.layout.trainable, harness.vector
    step = harness.play(rows)
    assert not step.discarded, "hostile rows made the step overflow, so the round was lost"
    parts = {"the weights": slice(width), "the buffers": slice(width, None)}
    moved = step.vector - start
    lengths = {
        name: max(norm(moved[span]), norm(rows[-1, span]))
        for name, span in parts.items()
        if len(moved[span])
    }
    return lengths | {f"the extra {name}": norm(sent) for name, sent in harness.extras.items()}
