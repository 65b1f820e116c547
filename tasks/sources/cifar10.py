"""CIFAR-10. Krizhevsky, Learning Multiple Layers of Features from Tiny Images, 2009."""

from ..files.download import Download
from ..registry import dataset
from ._cifar import Cifar

_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
_SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"


@dataset("cifar10")
class Cifar10(Cifar):
    """Colour photographs of 32 x 32 pixels in 10 classes."""

    mean = (0.4914, 0.4822, 0.4465)
    std = (0.2023, 0.1994, 0.2010)
    class_names = (
        *("airplane", "automobile", "bird", "cat", "deer"),
        *("dog", "frog", "horse", "ship", "truck"),
    )
    pattern = r"(data_batch_[1-5]|test_batch)(\.bin)?"
    example = "data_batch_1.bin"
    batches = (*(f"data_batch_{batch}" for batch in range(1, 6)), "test_batch")
    label_bytes = 1
    label_key = "labels"

    def downloads(self) -> list[Download]:
        return [Download(_URL, f"sha256:{_SHA256}")]
