"""One rule on one matrix, with no server and no model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.finite import is_finite
from ..core.layout import Entry, Layout
from ..core.updates import Updates
from .aggregators._order import is_compiled
from .aggregators.fedavg import FedAvg
from .aggregators.fedavg_weighted import WeightedFedAvg
from .aggregators.median import Median
from .context import Context, DefenseSetting
from .filters.krum import Krum
from .ledger import RoundLedger
from .registry import DEFENSES


def aggregate(
    name: str,
    updates: Any,
    /,
    *,
    global_model: Any = None,
    num_examples: Sequence[float] | Tensor | None = None,
    root_update: Any = None,
    previous_aggregate: Any = None,
    seed: int = 0,
    **options: Any,
) -> Tensor:
    """A rule's combined update, before any noise: (K, D) -> (D,), float32.

    Args:
        name: A defense that needs nothing but these arguments.
        updates: One row per client: its model minus the global one.
        global_model: Zero if absent.
        num_examples: The rows' sample counts, for `fedavg_weighted`.
        root_update: The server's own update, for `fltrust`.
        previous_aggregate: The last round's result, for `centered_clipping`.
        seed: For the rules that draw at random.
        options: The rule's own.

    A rule ignores the arguments that it has no use for. Where a server would fall back to the
    median for want of rows, this raises `InputError`.
    """
    stage = DEFENSES.build({**options, "name": name})
    matrix = _floats("updates", updates, check=False)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"updates has shape {tuple(matrix.shape)}. Give a matrix with one row per client."
        )
    count, width = matrix.shape
    # Some rules show a bad value as they go. Looking first would cost them another pass.
    compiled = isinstance(stage, Median) and is_compiled(count, width, matrix.device)
    if not (compiled or isinstance(stage, FedAvg | WeightedFedAvg | Krum)):
        _floats("updates", matrix)
    if count < stage.min_updates:
        raise InputError(f"{name} needs {stage.min_updates} updates, found {count}. Give it more.")
    given = {
        key: _floats(key, value, width).to(matrix.device)
        for key, value in (
            ("global_model", global_model),
            ("root_update", root_update),
            ("previous_aggregate", previous_aggregate),
        )
        if value is not None
    }
    sizes = None if num_examples is None else _floats("num_examples", num_examples, count)
    if sizes is not None and bool((sizes < 0).any()):
        raise InputError("num_examples holds a negative count. Give counts of 0 or more.")

    # With no layers to go by, a rule that reads the output layer reads the whole row.
    layout = Layout((Entry("weight", (1, width), 0),))
    setting = DefenseSetting(layout, count, count, seed=seed, device=matrix.device)
    start = given["global_model"] if "global_model" in given else matrix.new_zeros(1).expand(width)
    context = Context(setting, start, stage=name, memo=given)
    if stage.stand_in is None:
        if stage.overrides("client_hook"):
            raise InputError(f"{name} changes how clients train. Use it in a run.")
        # A predictor's needs arise in evaluation, and nothing is evaluated here.
        if set(stage.needs) - {"head"} and not stage.overrides("predictor"):
            raise InputError(f"{name} needs more than a matrix of updates. Use it in a Pipeline.")
        stage.check(setting)
    elif stage.stand_in not in given:
        raise InputError(f"{name} has no server to train on here. Pass {stage.stand_in}.")
    rows = Updates(matrix, num_examples=sizes)
    if isinstance(stage, Krum) and not rows.squared_distances.isfinite().all():
        _floats("updates", matrix)
    change = RoundLedger(rows).run([(stage, context)])
    if change is None:
        return matrix.new_zeros(width)
    return change if stage.defends and not compiled else _floats("updates", change)


def _floats(name: str, values: Any, length: int | None = None, check: bool = True) -> Tensor:
    try:
        if isinstance(values, list | tuple) and values and hasattr(values[0], "shape"):
            values = torch.stack([torch.as_tensor(row) for row in values])
        tensor = torch.as_tensor(values, dtype=torch.float32).detach()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if length is not None and tensor.shape != (length,):
        raise InputError(f"{name} has shape {tuple(tensor.shape)}, and should have ({length},).")
    # A finite sum is the cheapest proof, but a sum can also overflow.
    if check and not (bool(tensor.sum().isfinite()) or is_finite(tensor)):
        raise InputError(f"{name} holds NaN or infinity, as float32. Leave such values out.")
    return tensor
