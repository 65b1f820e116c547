"""Checked downloads into the cache."""

import os
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from .cache import cache_folder


@dataclass(frozen=True)
class Download:
    """A published file. `checksum` is `sha256:...` or `md5:...`, or None for a zip with none."""

    url: str
    checksum: str | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def download_folder(dataset: str) -> Path:
    return cache_folder() / "downloads" / dataset


def fetch(dataset: str, downloads: Sequence[Download]) -> list[Path]:
    """The files, each downloaded unless the cache has it. A file appears only once it is whole."""
    import pooch
    from tqdm import tqdm

    folder = download_folder(dataset)
    for download in downloads:
        target = folder / download.name
        if target.exists() and _is_whole(target, download):
            continue
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
                draft = Path(scratch, download.name)
                with tqdm(desc=download.name, total=1, unit="B", unit_scale=True) as bar:
                    pooch.HTTPDownloader(bar, chunk_size=2**16)(download.url, draft, None)
                if not _is_whole(draft, download):
                    raise OSError("what came is not the published file")
                os.replace(draft, target)
        except OSError as error:  # which the errors of `requests` are too
            missing = [d.url for d in downloads if d is download or not (folder / d.name).exists()]
            reason = str(error) if len(str(error)) < 100 else type(error).__name__
            raise InputError(
                f"{dataset} could not be downloaded ({reason}). Give the path of a local copy, "
                f"or put these in {folder}:\n  " + "\n  ".join(missing)
            ) from None
    return [folder / download.name for download in downloads]


def _is_whole(file: Path, download: Download) -> bool:
    import pooch

    if download.checksum is None:
        return zipfile.is_zipfile(file)  # a zip's index is at its end
    algorithm, _, expected = download.checksum.partition(":")
    return bool(pooch.file_hash(file, algorithm) == expected)
