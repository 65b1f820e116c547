"""`init` from a file of weights."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from ...core.errors import InputError
from ...core.model import Model


def load_weights(path: Path, model: Model) -> None:
    try:
        weights = safetensors.torch.load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"init: {path} is not a safetensors file ({error}). Save a state_dict with "
            "safetensors.torch.save_file; pickled checkpoints are never loaded."
        ) from None
    # A file need not repeat a tied tensor, or hold BatchNorm's counters.
    for name, tensor in model.tensors.items():
        needed = tensor.is_floating_point() and name in model.module.state_dict()
        if needed and (name not in weights or weights[name].shape != tensor.shape):
            found = f"has shape {list(weights[name].shape)}" if name in weights else "is missing"
            raise InputError(
                f"init: {path} does not fit task.model: '{name}' {found}, and the model's has "
                f"shape {list(tensor.shape)}. Choose the model that the file was saved from."
            )
    if extra := model.module.load_state_dict(weights, strict=False).unexpected_keys:
        raise InputError(f"init: {path} does not fit task.model, which has no '{extra[0]}'.")
    model.load_constants({name: weights[name] for name in model.constants() if name in weights})
    if not model.vector.isfinite().all():
        raise InputError(f"init: {path} holds NaN or infinity. Start from another file.")
