"""The choice of what a distance is taken between, where adapters train both of their factors."""

from typing import Annotated, Literal

from pydantic import Field
from torch import Tensor

from ..core.errors import InputError
from ..core.factors import product_gram
from ..core.options import Neutral
from ..core.updates import Updates
from ._sizes import median_norm
from .base import Defense
from .context import Context, DefenseSetting


class ByDistances(Defense):
    """A filter that reads only the distances between updates."""

    space: Annotated[Literal["factors", "product"], Neutral("factors")] = Field(
        "factors",
        description="Compare what is sent, or what adapters that train both factors do to the "
        "weights. `product` also clips what is sent to the median norm.",
    )

    def check(self, setting: DefenseSetting) -> list[str]:
        check_space(self.name, self.space, setting)
        return []

    def squared_distances(self, updates: Updates, context: Context) -> Tensor:
        if self.space == "factors":
            return updates.squared_distances
        context.notes["bound"] = median_norm(updates)
        gram = product_gram(context.setting.layout, context.parameters, updates)
        sizes = gram.diagonal()
        return (sizes[:, None] + sizes[None, :] - 2 * gram).clamp(min=0).fill_diagonal_(0)

    def transform(self, updates: Updates, context: Context) -> Updates:
        """(c B, A / c) has an honest product, and with a large c would take over the mean of B."""
        return updates if self.space == "factors" else updates.clipped(context.notes["bound"])


def check_space(name: str, space: str, setting: DefenseSetting) -> None:
    if space == "product" and not setting.layout.factors:
        raise InputError(
            f"{name}: space=product compares adapters that train both factors, and this model has "
            "none, so its updates already measure the change of the weights. Drop space, or set "
            "task.model.factors=both."
        )
    if space == "product" and setting.asynchronous:
        raise InputError(
            f"{name}: space=product multiplies out the factors of one model, and asynchronous "
            "updates are made on several. Drop space, or set asynchronous=null."
        )
