"""The look that all charts share. Matplotlib is imported only when one is drawn."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

from ..stored import Row
from .sections import Picture

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
HONEST, MALICIOUS, NEUTRAL = "#0072b2", "#d55e00", "#666666"
OUTCOME_COLOURS = {
    "accepted": "#009e73",
    "filtered": "#0072b2",
    "late": "#e69f00",
    "invalid": "#cc79a7",
    "lost": "#333333",
}

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "fedsiege",
    "text.parse_math": False,
}


def chart(
    caption: str, draw: Callable[[Any], None], *, height: float = 2.8, **grid: Any
) -> Picture:
    """`draw` gets the axes that `Figure.subplots(**grid)` returns."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE):
        figure = Figure((9, height), layout="constrained")
        draw(figure.subplots(**grid))
        image = io.BytesIO()
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return Picture(
        f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}", caption
    )


def by_round(axes: Any, rounds: Sequence[Row], metric: str, **line: Any) -> None:
    """Rounds that were not evaluated are skipped, and those with no value leave a gap."""
    points = [(row["round"], row[metric]) for row in rounds if metric in row]
    if any(value is not None for _, value in points):
        values = [float("nan") if value is None else value for _, value in points]
        axes.plot([x for x, _ in points], values, marker="." if len(points) < 30 else "", **line)


def round_axis(axes: Any) -> None:
    axes.set_xlabel("round")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def legend(axes: Any) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
