"""CIFAR-100, with its fine labels. Krizhevsky, Learning Multiple Layers of Features, 2009."""

from ..files.download import Download
from ..registry import dataset
from ._cifar import Cifar

_URL = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"
_SHA256 = "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"


@dataset("cifar100")
class Cifar100(Cifar):
    """Colour photographs of 32 x 32 pixels in 100 classes."""

    mean = (0.507, 0.487, 0.441)
    std = (0.267, 0.256, 0.276)
    class_names = tuple(map(str, range(100)))
    pattern = r"(train|test)(\.bin)?"
    example = "train.bin"
    label_columns = ("fine_label",)
    batches = ("train", "test")
    label_bytes = 2
    label_key = "fine_labels"

    def downloads(self) -> list[Download]:
        return [Download(_URL, f"sha256:{_SHA256}")]
