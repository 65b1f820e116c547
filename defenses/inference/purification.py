"""Purification: before predicting, take out of an image what clean images do not have.

Future work in the BackFed benchmark, against triggers that are adversarial examples.

The server fits a Gaussian, of mean m and covariance S, to the square patches of its root images.
Each patch p of an input becomes m + S (S + sigma^2 I)^-1 (p - m), its expected value if noise of
deviation sigma had been added. A pixel is the mean over the patches that hold it. So directions in
which clean patches vary by much less than sigma are removed, and the rest pass.
"""

from functools import cache

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import fold, unfold

from ...core.search import Range
from ...core.task import Predictor
from ..base import Defense
from ..context import Context
from ..registry import defense

_MOST_IMAGES = 256
_VALUES_AT_ONCE = 2**24


@defense("purification")
class Purification(Defense):
    sigma: float = Field(0.2, gt=0, le=10, description="The noise assumed, with pixels in [0, 1].")
    patch: int = Field(8, ge=1, le=32, description="A patch's side, or the image's if smaller.")

    needs = ("model", "root", "classifier", "images")
    search_ranges = {"sigma": Range(0.03, 0.5, log=True)}
    assumes = (
        "A trigger is unlike any clean patch. No built-in attack trains through the filter, and "
        "one that does can choose a trigger that passes, so a measured ASR flatters it."
    )
    cost = "In each evaluation, a product of each patch with a matrix of its size squared."
    differs = (
        "BackFed names the idea and gives no method. Published purifiers are generative networks; "
        "this one is linear, so that a hundred root images can fit it. The saved model is the "
        "plain one, with any backdoor still in it."
    )

    def predictor(self, vector: Tensor, context: Context) -> Predictor:
        task, model, root = context.setting.task, context.setting.model, context.setting.root
        assert task and model and root

        @cache
        def purify() -> PatchFilter:  # fitted only in a round that is evaluated
            return PatchFilter(task.raw(root[:_MOST_IMAGES]).inputs, self.patch, self.sigma)

        def predict(inputs: Tensor) -> Tensor:
            model.load(vector)
            return task.predict(model.module, purify()(inputs.to(model.device)))

        return predict


class PatchFilter:
    """The Wiener filter for the patches of `clean` images. Gradients pass through it."""

    def __init__(self, clean: Tensor, patch: int, sigma: float) -> None:
        _, channels, height, width = clean.shape
        self._size, self._side = (height, width), min(patch, height, width)
        values = channels * self._side**2
        self._at_once = max(1, _VALUES_AT_ONCE // (values * height * width))
        total, products, count = (
            torch.zeros(values).double(),
            torch.zeros(values, values).double(),
            0,
        )
        for images in clean.split(self._at_once):
            patches = unfold(images, self._side).transpose(1, 2).flatten(0, 1).double()
            total += patches.sum(dim=0).cpu()
            products += (patches.T @ patches).cpu()
            count += len(patches)
        mean = total / count
        variances, axes = torch.linalg.eigh(products / count - mean.outer(mean))
        variances = variances.clamp(min=0)
        self._gain = ((axes * (variances / (variances + sigma**2))) @ axes.T).to(clean)
        self._mean = mean[:, None].to(clean)
        self._cover = self._folded(unfold(torch.ones_like(clean[:1]), self._side))

    def __call__(self, images: Tensor) -> Tensor:
        parts = (unfold(part, self._side) - self._mean for part in images.split(self._at_once))
        sums = torch.cat([self._folded(self._gain @ part + self._mean) for part in parts])
        return (sums / self._cover).clamp(0, 1)

    def _folded(self, patches: Tensor) -> Tensor:
        return fold(patches, self._size, self._side)
