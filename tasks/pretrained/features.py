"""A frozen body's features, kept on disk under the digest of each input.

So a clean sample, or one with a fixed trigger, passes through the body once for all rounds, runs
and processes of a host. Bodies compute in blocks of one shape, so a sample's features do not depend
on which others were missing with it, and a run gives the same bits whatever the cache held.
"""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
import xxhash
from torch import Tensor

from ..files.cache import cache_folder

_log = logging.getLogger(__name__)
_MOST_BYTES = 2 << 30
_MOST_HELD_BYTES = 64 << 20
_KEYS_AT_ONCE = 512


@dataclass
class FeatureCache:
    """`subject` tells one body, with its preparation of inputs, from every other.

    A process also holds the rows that it meets first, since reading one costs more than a head's
    step on it.
    """

    subject: str
    _failed: bool = False
    _held: dict[str, dict[bytes, bytes]] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def features(self, inputs: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        if len(inputs) > _KEYS_AT_ONCE:
            return torch.cat([self.features(x, compute) for x in inputs.split(_KEYS_AT_ONCE)])
        if self._failed:
            return compute(inputs)
        name = self._name(inputs)
        held = self._held.setdefault(name, {})
        keys = [xxhash.xxh3_128_digest(row) for row in inputs.cpu().contiguous().numpy()]
        found = {key: held[key] for key in keys if key in held}
        if absent := {key: row for row, key in enumerate(keys) if key not in found}:
            path = cache_folder() / "features" / f"{name}.sqlite"
            try:
                found |= _stored(path, absent, lambda rows: compute(inputs[rows]))
            except (OSError, sqlite3.Error) as error:
                _log.warning("features are not cached (%s: %s). Delete that file.", path, error)
                self._failed = True
                return compute(inputs)
            if len(held) * len(found[keys[0]]) < _MOST_HELD_BYTES:
                held |= found
        values = torch.frombuffer(bytearray().join(found[key] for key in keys), dtype=torch.float32)
        return values.view(len(keys), -1).to(inputs.device, copy=True)

    def _name(self, inputs: Tensor) -> str:
        # Each of these can move the rounding.
        machine = (
            torch.__version__,
            torch.backends.cpu.get_cpu_capability(),
            torch.get_num_threads(),
        )
        where = torch.cuda.get_device_name(inputs.device) if inputs.is_cuda else machine
        return hashlib.sha256(repr((self.subject, where)).encode()).hexdigest()[:32]


def _stored(
    path: Path, wanted: Mapping[bytes, int], compute: Callable[[list[int]], Tensor]
) -> dict[bytes, bytes]:
    """Each key's features. Those that the file lacks are computed from their row numbers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=60)) as store:
        store.execute("PRAGMA page_size = 16384")  # the usual page holds one row of 2 kB
        store.execute("CREATE TABLE IF NOT EXISTS features (key PRIMARY KEY, value)")
        asked = f"SELECT key, value FROM features WHERE key IN ({','.join('?' * len(wanted))})"
        found: dict[bytes, bytes] = dict(store.execute(asked, list(wanted)))
        if missing := {key: row for key, row in wanted.items() if key not in found}:
            rows = compute(list(missing.values())).cpu().numpy()
            fresh = {key: row.tobytes() for key, row in zip(missing, rows, strict=True)}
            found |= fresh
            if path.stat().st_size < _MOST_BYTES:
                with store:
                    store.executemany("REPLACE INTO features VALUES (?, ?)", fresh.items())
    return found
