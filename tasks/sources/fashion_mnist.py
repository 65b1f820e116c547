"""Fashion-MNIST. Xiao, Rasul and Vollgraf, arXiv 1708.07747."""

from pathlib import Path

from ..files.store import Store
from ..registry import dataset
from .mnist import Mnist

_DEBIAN = Path("/usr/share/datasets/fashion-mnist")


@dataset("fashion_mnist")
class FashionMnist(Mnist):
    """Grey photographs of clothing, 28 x 28 pixels, in 10 classes."""

    mean = (0.2860,)
    std = (0.3530,)
    class_names = (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    )
    url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    checksums = (
        "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "md5:25c81989df183df01b3e8a0aad5dffbe",
        "md5:bef4ecab320f06d8554ea6380940ec79",
        "md5:bb300cfdad3c16e7a12a480ee83cd310",
    )

    def locate(self, path: Path | None) -> Store:
        """Debian's package dataset-fashion-mnist saves the download."""
        return super().locate(_DEBIAN if path is None and _DEBIAN.is_dir() else path)
