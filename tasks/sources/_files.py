"""What the datasets that live in files share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from ...core.errors import InputError
from ..base import Samples, Source
from ..files.cache import cached
from ..files.download import Download, download_folder, fetch
from ..files.store import Store


class FileSource(Source):
    """A dataset that is read from `task.path` or a download, and parsed once."""

    # What to tell the user if there is nothing to download. `{folder}` is its place in the cache.
    by_hand: ClassVar[str] = ""

    def downloads(self) -> Sequence[Download]:
        return ()

    @abstractmethod
    def parse(self, store: Store) -> Samples: ...

    def read(self, path: Path | None) -> Samples:
        with self.locate(path) as store:
            return cached(self, store, lambda: self.parse(store))

    def locate(self, path: Path | None) -> Store:
        if path is not None:
            return Store(path)
        if downloads := self.downloads():
            return Store(*fetch(self.name, downloads))
        folder = download_folder(self.name)
        if "{folder}" in self.by_hand and folder.is_dir() and any(folder.iterdir()):
            return Store(folder)
        raise InputError(f"task.path is not set. {self.by_hand.format(folder=folder)}")


def peek(path: str | None, question: Callable[[Store], bool]) -> bool:
    """An answer from the files' names. False if they are at fault, which reading will explain."""
    if path and (place := Path(path).expanduser()).exists():
        with suppress(InputError), Store(place) as store:
            return question(store)
    return False


def refuse_path(dataset: str, path: Path | None) -> None:
    if path is not None:
        raise InputError(
            f"task.path is {path}, but {dataset} is built in and reads no file. "
            "Set task.dataset to the dataset that the path holds, or leave the path out."
        )
