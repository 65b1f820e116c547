"""Lengths in the space of updates: absolute, or a multiple of the honest norm such as `1.5x`."""

import math
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator


def _parse(given: Any) -> float | str:
    text = str(given).strip().lower()
    try:
        amount = float(text.removesuffix("x"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount <= 1e30:
        raise ValueError(
            f"expected a size such as 0.5, or a multiple of the honest norm such as 1.5x, "
            f"found {given!r:.40}."
        )
    return f"{amount}x" if text.endswith("x") else amount


Size = Annotated[float | str, BeforeValidator(_parse)]


def absolute(size: float | str, honest_norm: Callable[[], float]) -> float:
    """`honest_norm` is called only for a multiple."""
    return float(size.removesuffix("x")) * honest_norm() if isinstance(size, str) else size
