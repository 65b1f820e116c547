"""EMNIST. Cohen, Afshar, Tapson and van Schaik, IJCNN 2017.

The published files hold each image transposed, and it is turned upright here. They number the
letters from 1, and labels here start at 0.
"""

from string import ascii_lowercase, ascii_uppercase, digits
from typing import Literal

from pydantic import Field

from ...core.errors import InputError
from ...core.task import Shard
from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store
from ..formats.idx import read_pair
from ..registry import dataset
from ._images import PublishedImages

_URL = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
_MERGED = digits + ascii_uppercase + "abdefghnqrt"
_CLASSES = {
    "byclass": digits + ascii_uppercase + ascii_lowercase,
    "bymerge": _MERGED,
    "balanced": _MERGED,
    "letters": ascii_uppercase,
    "digits": digits,
    "mnist": digits,
}


@dataset("emnist")
class Emnist(PublishedImages):
    """Handwritten digits and letters of 28 x 28 pixels."""

    shape = (1, 28, 28)
    mean = (0.1307,)
    std = (0.3081,)
    pattern = rf"emnist-({'|'.join(_CLASSES)})-(train|test)-(images|labels)-idx[13]-ubyte(\.gz)?"
    example = "emnist-byclass-train-images-idx3-ubyte.gz"

    subset: Literal["byclass", "bymerge", "balanced", "letters", "digits", "mnist"] | None = Field(
        None, description="If unset, the only one that the copy holds, or else byclass."
    )

    def default_model(self) -> str:
        return "femnist_cnn"

    def downloads(self) -> list[Download]:
        return [Download(_URL, "md5:58c8d27c78d21e728a6bc7b3cc06412e")]

    def published(self, store: Store, files: list[Member]) -> Samples:
        held = {file.name.split("-")[1].lower() for file in files}
        subset = self.subset or (held.pop() if len(held) == 1 else "byclass")
        stored = (read_pair(store, files, f"emnist-{subset}-{part}") for part in ("train", "test"))
        train, test = (Shard(shard.inputs.mT.contiguous(), shard.targets) for shard in stored)
        return self._labelled(store, subset, train, test)

    def tables(self, store: Store, files: list[Member]) -> Samples:
        if self.subset is None:
            raise InputError(
                f"{store.where} is parquet, which does not say which part of EMNIST it holds. "
                f"Set task.dataset.subset to one of {', '.join(_CLASSES)}."
            )
        return self._labelled(store, self.subset, *self.table_parts(store, files))

    def _labelled(self, store: Store, subset: str, train: Shard, test: Shard) -> Samples:
        if subset == "letters" and (train.targets > 0).all():  # some parquet copies count from 0
            train, test = (Shard(shard.inputs, shard.targets - 1) for shard in (train, test))
        return self.checked(store, train, test, tuple(_CLASSES[subset]))
