"""Encoded pictures to bytes of channels x height x width.

Pillow decodes them, since torchvision has deprecated its own decoders.
"""

import warnings
from collections.abc import Iterable, Sequence
from io import BytesIO

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from tqdm import tqdm

from ...core.errors import InputError
from ..files.store import Member

PICTURES = r".+\.(png|jpe?g|bmp|gif|tiff?|webp|p[bgp]m)"
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LARGEST_PICTURE = 2**28
_MOST_BYTES = 4 * 2**30


def open_picture(content: bytes, where: str) -> Image.Image:
    """The picture as a viewer shows it: upright, on white, and either grey or RGB in 8 bits."""
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            picture: Image.Image = Image.open(BytesIO(content), formats=_FORMATS)
            picture.load()
            if "exif" in picture.info:
                ImageOps.exif_transpose(picture, in_place=True)
            return _eight_bits(picture)
    except Exception as error:  # noqa: BLE001  Pillow's decoders raise a dozen kinds
        unknown = isinstance(error, UnidentifiedImageError)
        reason = "its format is unknown" if unknown else str(error)[:120]
        raise InputError(f"{where} is not a picture ({reason}). Replace or remove it.") from None


def decode(content: bytes, where: str, shape: Sequence[int], fit: bool) -> NDArray[np.uint8]:
    """With `fit`, a picture of another size is scaled to cover the shape and cropped to it."""
    channels, height, width = shape
    picture = _in_mode(open_picture(content, where), "RGB" if channels == 3 else "L")
    if picture.size != (width, height):
        if not fit:
            raise InputError(
                f"{where} is {picture.width} x {picture.height} pixels, and this dataset's are "
                f"{width} x {height}. Set task.dataset to the dataset that the path holds."
            )
        picture = ImageOps.fit(picture, (width, height), Image.Resampling.BILINEAR)
    return np.frombuffer(picture.tobytes(), np.uint8).reshape(height, width, -1).transpose(2, 0, 1)


def read_pictures(files: Sequence[Member], shape: Sequence[int], fit: bool) -> torch.Tensor:
    images = blank(len(files), shape)
    for place in counted(sorted(range(len(files)), key=lambda place: files[place].position)):
        file = files[place]
        images[place] = decode(file.read(_LARGEST_PICTURE), file.where, shape, fit)
    return torch.from_numpy(images)


def counted(places: Sequence[int]) -> Iterable[int]:
    """The places, with a progress bar if there is a terminal and they take a while."""
    bar: Iterable[int] = tqdm(places, "decoding", unit=" pictures", delay=2, disable=None)
    return bar


def blank(count: int, shape: Sequence[int]) -> NDArray[np.uint8]:
    if (size := count * shape[0] * shape[1] * shape[2]) > _MOST_BYTES:
        raise InputError(
            f"{count:,} pictures of {shape[2]} x {shape[1]} pixels would take {size / 2**30:.1f} "
            f"GiB, and the limit is {_MOST_BYTES >> 30} GiB. Use fewer, or a smaller `size`."
        )
    return np.empty((count, *shape), dtype=np.uint8)


def _eight_bits(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise ValueError("its values are floats, which have no fixed range")
    if picture.mode.startswith("I"):  # `convert` would clip 16 bits, where they need scaling
        return Image.fromarray((np.asarray(picture) >> 8).clip(0, 255).astype(np.uint8))
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return _in_mode(picture, mode)


def _in_mode(picture: Image.Image, mode: str) -> Image.Image:
    return picture if picture.mode == mode else picture.convert(mode)
