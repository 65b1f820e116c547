"""A model as files: what `init` reads, and what a finished run leaves."""

from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from ...core.errors import InputError
from ...core.files import replace_file
from ...core.model import Model
from ...tasks.base import Architecture


def save_weights(run: Path, model: Model, architecture: Architecture) -> None:
    replace_file(run / "model.safetensors", safetensors.torch.save(model.state_dict()))
    architecture.export(model.module, run)


def load_weights(path: Path, model: Model) -> None:
    try:
        weights = safetensors.torch.load_file(path)
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"init: {path} is not a safetensors file ({error}). Save a state_dict with "
            "safetensors.torch.save_file; pickled checkpoints are never loaded."
        ) from None
    saved = model.saved()
    if extra := [name for name in weights if name not in saved]:
        raise InputError(f"init: {path} does not fit task.model, which has no '{extra[0]}'.")
    # A file need not hold a tied tensor under each name, or BatchNorm's counters.
    given = {id(saved[name]): weights[name] for name in weights}
    constants = model.constants()
    needed = {*constants, *(entry.name for entry in model.layout.entries)}
    for name, tensor in model.tensors.items():
        value = given.get(id(tensor))
        if value is None and not (name in saved and name in needed and tensor.is_floating_point()):
            continue
        if value is None or value.shape != tensor.shape:
            found = "is missing" if value is None else f"has shape {list(value.shape)}"
            raise InputError(
                f"init: {path} does not fit task.model: '{name}' {found}, and the model's has "
                f"shape {list(tensor.shape)}. Choose the model that the file was saved from."
            )
    for name, value in weights.items():
        if not torch.equal(value.nan_to_num(), given[id(saved[name])].nan_to_num()):
            raise InputError(
                f"init: {path} has values for '{name}' that differ from those of the tensor that "
                "task.model ties it to. Choose the model that the file was saved from."
            )
    named = {name: given[id(t)] for name, t in model.tensors.items() if id(t) in given}
    model.load(model.layout.flatten(named))
    model.load_constants({name: named[name] for name in constants if name in named})
    if not model.vector.isfinite().all():
        raise InputError(f"init: {path} holds NaN or infinity. Start from another file.")
