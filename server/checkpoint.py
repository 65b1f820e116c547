"""Checkpoints that write only what changed, and are replaced in one rename.

`manifest.json` outlines the state. Each large tensor is a file named by its content's hash, and
the small ones share a file. A save adds the files that are new, swaps the manifest, and only then
deletes what the new manifest does not name.
"""

import hashlib
import json
from functools import cache
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from ..core.errors import InputError
from ..core.files import replace_file, sync_folder
from ..core.packing import State, from_outline, to_outline

_OWN_FILE_BYTES = 1 << 16


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = folder / "manifest.json"

    def exists(self) -> bool:
        return self._manifest.exists()

    def save(self, state: State) -> None:
        self._folder.mkdir(exist_ok=True)
        small: dict[str, torch.Tensor] = {}
        files: set[str] = set()

        def write(tensors: dict[str, torch.Tensor]) -> str:
            data = safetensors.torch.save(tensors)
            name = _name(data)
            if not (self._folder / name).exists():
                replace_file(self._folder / name, data)
            files.add(name)
            return name

        def store(tensor: torch.Tensor) -> str | int:
            tensor = tensor.detach().cpu().contiguous()
            if tensor.nbytes >= _OWN_FILE_BYTES:
                return write({"0": tensor})
            small[str(len(small))] = tensor.clone()
            return len(small) - 1

        manifest = {"state": to_outline(state, store), "small": write(small)}
        sync_folder(self._folder)
        replace_file(self._manifest, json.dumps(manifest).encode())
        sync_folder(self._folder)
        for path in [*self._folder.glob("*.safetensors"), *self._folder.glob(".*.partial")]:
            if path.name not in files:
                path.unlink()

    def load(self) -> State:
        def read(name: str) -> dict[str, torch.Tensor]:
            data = (self._folder / Path(name).name).read_bytes()
            if _name(data) != name:
                raise ValueError(f"{name} does not match its hash")
            return safetensors.torch.load(data)

        try:
            manifest = json.loads(self._manifest.read_bytes())
            small = cache(lambda: read(manifest["small"]))
            state: State = from_outline(
                manifest["state"],
                lambda at: small()[str(at)] if isinstance(at, int) else read(at)["0"],
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise InputError(
                f"the checkpoint in {self._folder} is damaged ({error}). Restore it from a copy, "
                "or start a new run."
            ) from None
        return state


def _name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.safetensors"
