"""Parsed datasets on disk, mapped into memory when they are used again."""

import functools
import hashlib
import inspect
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...core.task import Shard, TaskInfo
from ..base import Samples, Source
from .store import Store

_log = logging.getLogger(__name__)
_PARTS = ("train", "test", "root")
_COLUMNS = ("inputs", "targets", "groups")
_SHARED_CODE = ("files/store.py", "formats/*.py", "sources/_*.py")


def cache_folder() -> Path:
    if chosen := os.environ.get("FEDSIEGE_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "fedsiege"


def cached(source: Source, store: Store, parse: Callable[[], Samples]) -> Samples:
    """The samples, parsed again only if the files, the options or the readers have changed."""
    subject = f"{source.name}-{_digest(source.spec(), [p.resolve() for p in store.paths])}"
    stats = ((place, file.stat()) for file, place in store.files)
    stamps = [(place, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for place, s in stats]
    entry = cache_folder() / "parsed" / f"{subject}-{_digest(stamps, _readers(type(source)))}"
    try:
        return _load(entry)
    except FileNotFoundError:
        damaged = entry.exists()
    except (OSError, ValueError, EOFError):
        damaged = True
    if damaged:
        shutil.rmtree(entry, ignore_errors=True)
    samples = parse()
    try:
        _save(samples, entry)
        for older in set(entry.parent.glob(f"{subject}-*")) - {entry}:
            shutil.rmtree(older, ignore_errors=True)
        return _load(entry)
    except OSError as error:
        _log.warning("%s is not cached (%s). FEDSIEGE_CACHE moves the cache.", source.name, error)
        return samples


def _save(samples: Samples, entry: Path) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=entry.parent) as scratch:
        draft = Path(scratch, "entry")
        draft.mkdir()
        arrays = []
        for part in _PARTS:
            for column in _COLUMNS:
                if (tensor := getattr(getattr(samples, part), column, None)) is not None:
                    arrays.append(f"{part}.{column}")
                    with open(draft / f"{part}.{column}.npy", "wb") as file:
                        np.save(file, tensor.contiguous().numpy())
                        file.flush()
                        os.fsync(file.fileno())
        contents = {"info": samples.info.model_dump(), "notes": samples.notes, "arrays": arrays}
        (draft / "contents.json").write_text(json.dumps(contents))
        try:
            draft.rename(entry)
        except OSError:
            if not entry.is_dir():  # else another process got there first
                raise


def _load(entry: Path) -> Samples:
    contents = json.loads((entry / "contents.json").read_text())
    arrays: dict[str, Tensor] = {
        name: torch.from_numpy(np.load(entry / f"{name}.npy", mmap_mode="c"))
        for name in contents["arrays"]
    }

    def shard(part: str) -> Shard:
        inputs, targets = arrays[f"{part}.inputs"], arrays[f"{part}.targets"]
        return Shard(inputs, targets, arrays.get(f"{part}.groups"))

    return Samples(
        TaskInfo.model_validate(contents["info"]),
        shard("train"),
        shard("test"),
        shard("root") if "root.inputs" in arrays else None,
        mapped=True,
        notes=tuple(contents["notes"]),
    )


@functools.cache
def _readers(source: type[Source]) -> str:
    """A digest of the code that reads a dataset, so that no entry outlives a change to it."""
    own = [Path(inspect.getfile(kind)) for kind in source.__mro__ if issubclass(kind, Source)]
    package = Path(__file__).parents[1]
    shared = (file for pattern in _SHARED_CODE for file in sorted(package.glob(pattern)))
    return _digest([file.read_bytes() for file in (*own, *shared)])


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]
