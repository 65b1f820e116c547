"""A pretrained model's files, stored once on a host under their digest.

The weights are stored as float32, so that every process maps the same pages instead of holding a
converted copy. A worker never asks the hub: what its host lacks, it gets from the server.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock
from safetensors import SafetensorError

from ...core.errors import InputError
from ...core.packing import pack, unpack
from ..files.cache import cache_folder

_WEIGHTS = ("model.safetensors", "model-*.safetensors")
# No pickle and no code is among these.
_FILES = (
    *_WEIGHTS,
    "model.safetensors.index.json",
    "config.json",
    "preprocessor_config.json",
    "tokenizer*.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "vocab.*",
    "merges.txt",
    "*.model",
)


def folder_of(digest: str) -> Path:
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise InputError(f"{digest!r:.80} is not the digest of a pretrained model.")
    return cache_folder() / "bases" / digest


def install(name: str) -> str:
    """Store the model in a folder, or on the hub as `ID` or `ID@REVISION`. Returns its digest."""
    local = Path(name).expanduser()
    source = local if local.is_dir() else _downloaded(name)
    files = [file for file in sorted(source.iterdir()) if _is_among(file.name, _FILES)]
    if not (source / "config.json").is_file() or not any(_is_weights(file) for file in files):
        raise InputError(
            f"task.model.id: {name} lacks config.json or model.safetensors. Pickled weights are "
            "never loaded, so save the model as safetensors in a folder, and name that."
        )
    stamps = [
        (f.resolve(), s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f in files for s in [f.stat()]
    ]
    with _locked() as bases:
        memo = bases / f"source-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]}"
        digest = memo.read_text() if memo.exists() else ""
        if not (digest and (bases / digest).is_dir()):
            with _draft(bases) as draft:
                for file in files:
                    (_copy_as_float32 if _is_weights(file) else shutil.copyfile)(
                        file, draft / file.name
                    )
                digest = _digest(draft)
                if not (bases / digest).exists():
                    draft.rename(bases / digest)
            memo.write_text(digest)
    return digest


def packed(digest: str) -> bytes:
    """What the server sends to a worker that lacks the base."""
    return pack({file.name: file.read_bytes() for file in folder_of(digest).iterdir()})


def obtain(digest: str, fetch: Callable[[], bytes]) -> None:
    """Make sure that this host has the base. Of its processes, only the first fetches it."""
    folder = folder_of(digest)
    if folder.is_dir():
        return
    with _locked() as bases, _draft(bases) as draft:
        if folder.is_dir():
            return
        for name, content in unpack(fetch()).items():
            if Path(name).name == name and _is_among(name, _FILES):
                (draft / name).write_bytes(content)
        if _digest(draft) != digest:
            raise InputError(
                "the pretrained model that the server sent is not the one that its run names. "
                f"Delete bases/{digest} in the server's cache, and start the server again."
            )
        draft.rename(folder)


@cache
def _downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from tqdm import tqdm

    class Progress(tqdm):  # type: ignore[misc, unused-ignore]
        """Silent for a model that is already here."""

        def __init__(self, *given: Any, **options: Any) -> None:
            super().__init__(*given, **options | {"delay": 3, "disable": None})

    repository, _, revision = name.partition("@")
    try:
        found = snapshot_download(
            repository,
            revision=revision or None,
            allow_patterns=list(_FILES),
            ignore_patterns=["*/*"],
            tqdm_class=Progress,
        )
    except Exception as error:  # noqa: BLE001 - the hub's errors share no class with its client's
        raise InputError(
            f"task.model.id: {name!r:.200} is no folder, and the Hugging Face hub did not give it "
            f"({type(error).__name__}). Check the spelling and the network, or name a folder."
        ) from None
    return Path(found)


def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _is_weights(file: Path) -> bool:
    return _is_among(file.name, _WEIGHTS)


def _copy_as_float32(source: Path, target: Path) -> None:
    try:
        tensors = safetensors.torch.load_file(source)
    except SafetensorError as error:
        raise InputError(f"task.model.id: {source} is damaged ({error}). Fetch it again.") from None
    converted = {name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}
    safetensors.torch.save_file(converted, target, {"format": "pt"})


def _digest(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            whole.update(path.name.encode() + b"\0" + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


@contextmanager
def _locked() -> Iterator[Path]:
    bases = cache_folder() / "bases"
    try:
        bases.mkdir(parents=True, exist_ok=True)
        with FileLock(bases / "lock"):
            yield bases
    except OSError as error:
        raise InputError(
            f"cannot store the pretrained model in {bases}: {error}. FEDSIEGE_CACHE moves it."
        ) from None


@contextmanager
def _draft(bases: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=bases) as scratch:
        draft = Path(scratch, "base")
        draft.mkdir()
        yield draft
