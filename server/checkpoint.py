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
from ..core.packing import State, as_tensor, from_outline, to_outline

_OWN_FILE_BYTES = 1 << 16
_OWN_FILE_CARRIED_BYTES = 1 << 13  # what clients carry mostly stays as it was


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = folder / "manifest.json"
        self._files: set[str] | None = None
        # Bytes cannot change, so the same object need not be hashed again. By id, which the
        # reference to the object keeps from being reused.
        self._saved_bytes: dict[int, tuple[bytes, str]] = {}

    def exists(self) -> bool:
        return self._manifest.exists()

    def save(self, state: State) -> None:
        self._folder.mkdir(exist_ok=True)
        small: dict[str, torch.Tensor] = {}
        files: set[str] = set()
        saved_bytes: dict[int, tuple[bytes, str]] = {}

        def write(tensors: dict[str, torch.Tensor]) -> str:
            data = safetensors.torch.save(tensors)
            name = _name(data)
            if name not in files and name not in (self._files or ()):
                replace_file(self._folder / name, data)
            files.add(name)
            return name

        def store(part: torch.Tensor | bytes) -> str | int:
            if isinstance(part, bytes) and len(part) >= _OWN_FILE_CARRIED_BYTES:
                known = self._saved_bytes.get(id(part))
                name = known[1] if known else write({"0": as_tensor(part)})
                saved_bytes[id(part)] = part, name
                files.add(name)
                return name
            tensor = as_tensor(part).detach().cpu().contiguous()
            if tensor.nbytes >= _OWN_FILE_BYTES:
                return write({"0": tensor})
            small[str(len(small))] = tensor.clone()
            return len(small) - 1

        manifest = {"state": to_outline(state, store), "small": write(small)}
        sync_folder(self._folder)
        replace_file(self._manifest, json.dumps(manifest).encode())
        sync_folder(self._folder)
        if self._files is None:  # an earlier process may have left anything
            found = [*self._folder.glob("*.safetensors"), *self._folder.glob(".*.partial")]
            self._files = {path.name for path in found}
        stale, self._files, self._saved_bytes = self._files - files, files, saved_bytes
        for name in stale:
            (self._folder / name).unlink(missing_ok=True)

    def round(self) -> int:
        """The round that was saved, without reading any tensor."""
        try:
            return int(dict(json.loads(self._manifest.read_bytes())["state"]["items"])["round"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._damaged(error) from None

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
            raise self._damaged(error) from None
        return state

    def _damaged(self, error: Exception) -> InputError:
        return InputError(
            f"the checkpoint in {self._folder} is damaged ({error}). Restore it from a copy, "
            "or start a new run."
        )


def _name(data: bytes) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.safetensors"
