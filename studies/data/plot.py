"""How a partition falls across clients, as a picture."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.errors import InputError
from ...core.files import replace_file
from ..report.charts import HONEST, STYLE
from .division import Division

_FORMATS = (".png", ".svg", ".pdf")
_MOST_NAMES = 30
_MOST_COLUMNS = 1000


def check_name(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--plot: {path} does not end in {', '.join(_FORMATS)}. Choose one.")


def plot(division: Division, path: Path) -> None:
    """Each client's size, above the share that each class or site has of it."""
    import matplotlib
    from matplotlib.figure import Figure

    info, counts = division.data.info, division.counts()
    sizes = np.array([len(share) for share in division.shares])
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((9, 2.5 if counts is None else 6), layout="constrained")
        heights = [1] if counts is None else [1, 3]
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        top, bottom = panels[0, 0], panels[-1, 0]
        edges = np.arange(len(sizes) + 1) - 0.5
        top.fill_between(edges, np.append(sizes, sizes[-1]), step="post", color=HONEST, lw=0)
        name = division.experiment.task.partition.name
        top.set_title(f"{info.dataset}: {name} partition among {len(sizes):,} clients", loc="left")
        top.set(ylabel="samples", xlim=(edges[0], edges[-1]), ylim=(0, None))
        if counts is not None:
            is_series = info.kind == "forecasting"
            _shares(bottom, counts, info.group_names if is_series else info.class_names)
            bottom.set_ylabel("site" if is_series else "class")
        bottom.set_xlabel("client")
        bottom.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        figure.savefig(image := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, image.getvalue())
    except OSError as error:
        raise InputError(
            f"--plot: {path} cannot be written ({error.strerror}). Choose another place."
        ) from None


def _shares(axes: Any, counts: NDArray[np.int64], names: tuple[str, ...]) -> None:
    shares = (counts / counts.sum(axis=1, keepdims=True)).T
    smoothing = "nearest" if len(counts) <= _MOST_COLUMNS else "antialiased"
    image = axes.imshow(shares, aspect="auto", cmap="Blues", vmin=0, interpolation=smoothing)
    axes.figure.colorbar(image, ax=axes, label="share of the client's samples")
    if names:
        step = -(-len(names) // _MOST_NAMES)
        axes.set_yticks(range(0, len(names), step), [name[:24] for name in names[::step]])
