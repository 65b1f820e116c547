"""MNIST. LeCun, Bottou, Bengio and Haffner, Proceedings of the IEEE, 1998."""

from typing import ClassVar

from ..base import Samples
from ..files.download import Download
from ..files.store import Member, Store
from ..formats.idx import read_pair
from ..registry import dataset
from ._images import PublishedImages

_FILES = ("train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1")


@dataset("mnist")
class Mnist(PublishedImages):
    """Handwritten digits of 28 x 28 pixels."""

    shape = (1, 28, 28)
    mean = (0.1307,)
    std = (0.3081,)
    class_names = tuple("0123456789")
    pattern = r"(train|t10k)-(images|labels)[-.]idx[13]-ubyte(\.gz)?"
    example = "train-images-idx3-ubyte.gz"
    url: ClassVar[str] = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    checksums: ClassVar[tuple[str, ...]] = (
        "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    )

    def downloads(self) -> list[Download]:
        pairs = zip(_FILES, self.checksums, strict=True)
        return [Download(f"{self.url}{name}-ubyte.gz", checksum) for name, checksum in pairs]

    def published(self, store: Store, files: list[Member]) -> Samples:
        train, test = (read_pair(store, files, prefix) for prefix in ("train", "t10k"))
        return self.checked(store, train, test, self.class_names)
