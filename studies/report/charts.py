"""The look that all charts share. Matplotlib is imported only when one is drawn."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ...lab.records.stored import Row
from .sections import Picture

PAGE, COLUMN = 9, 3.3  # inches: the page's width, and a column's in a two-column paper

VECTOR_POINTS = 1_500  # more than this are drawn as one bitmap, to keep the page small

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
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "fedsiege",
    "text.parse_math": False,
}

PDFS: ContextVar[list[bytes] | None] = ContextVar("pdfs", default=None)
"""While this holds a list, each chart of a run's page is also added to it as a PDF."""


@dataclass(frozen=True)
class Drawing:
    """`draw` gets the axes that `Figure.subplots(**grid)` returns. Sizes are in inches."""

    draw: Callable[[Any], None]
    width: float
    height: float
    grid: Mapping[str, Any] = field(default_factory=dict)

    def render(self, *formats: str) -> list[bytes]:
        """As `svg` or `pdf`. The same results give the same bytes."""
        import matplotlib
        from matplotlib.figure import Figure

        images = []
        style: dict[Any, Any] = STYLE | ({"font.size": 7} if self.width <= COLUMN else {})
        with matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
            figure = Figure((self.width, self.height), layout="constrained")
            self.draw(figure.subplots(**self.grid))
            for format in formats:
                undated = {"Date" if format == "svg" else "CreationDate": None}
                figure.savefig(image := io.BytesIO(), format=format, dpi=150, metadata=undated)
                figure.set_layout_engine("none")
                images.append(image.getvalue())
        return images


def picture(svg: bytes, caption: str) -> Picture:
    return Picture(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", caption)


def chart(
    caption: str, draw: Callable[[Any], None], *, height: float = 2.8, **grid: Any
) -> Picture:
    """`draw` gets the axes that `Figure.subplots(**grid)` returns."""
    drawing = Drawing(draw, PAGE, height, grid)
    kept = PDFS.get()
    svg, *pdf = drawing.render("svg", *["pdf"] * (kept is not None))
    if kept is not None:
        kept += pdf
    return picture(svg, caption)


def curve_chart(caption: str, draw: Callable[[Any], None]) -> Picture:
    """One plot by round. Its PDF is drawn anew, to fit a paper's column."""
    if (kept := PDFS.get()) is not None:
        kept += Drawing(draw, COLUMN, 2.3).render("pdf")
    return picture(Drawing(draw, PAGE, 2.8).render("svg")[0], caption)


def shade(axes: Any, first: int, last: int) -> None:
    """The attack's rounds, in a grey that survives printing."""
    axes.axvspan(first - 0.5, last + 0.5, color="#e8e8e8", lw=0, zorder=0)


def by_round(axes: Any, rounds: Sequence[Row], metric: str, **line: Any) -> None:
    """Rounds that were not evaluated are skipped, and those with no value leave a gap."""
    points = [(row["round"], row[metric]) for row in rounds if metric in row]
    if any(value is not None for _, value in points):
        values = [float("nan") if value is None else value for _, value in points]
        axes.plot([x for x, _ in points], values, marker="." if len(points) < 30 else "", **line)


def log_axis(axes: Any) -> None:
    """With plain numbers: formulas are switched off, so that no label is ever read as one."""
    from matplotlib.ticker import LogFormatter

    class Plain(LogFormatter):
        def __call__(self, x: float, pos: int | None = None) -> str:
            return f"{x:g}" if super().__call__(x, pos) else ""

    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(Plain())
    axes.yaxis.set_minor_formatter(Plain(labelOnlyBase=False))


def round_axis(axes: Any) -> None:
    axes.set_xlabel("round")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def legend(axes: Any) -> None:
    if not axes.get_legend_handles_labels()[0]:
        return
    if axes.figure.get_figwidth() <= COLUMN:
        axes.figure.legend(loc="outside lower center", ncols=3, handlelength=3.5, columnspacing=1)
    else:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
