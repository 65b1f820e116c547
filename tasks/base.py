"""What a dataset, a model and a partition each provide. Importing this does not import torch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from ..core.errors import InputError
from ..core.options import Method

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor, nn

    from ..core.task import Shard, TaskInfo


@dataclass(frozen=True)
class Samples:
    """A dataset as its source gives it.

    Attributes:
        root: What the server holds for defenses. If None, it is drawn from `train`.
        mapped: The tensors are private mappings of cached files, so rows may be moved in place.
        notes: What the user should know about how the files were read.
    """

    info: TaskInfo
    train: Shard
    test: Shard
    root: Shard | None = None
    mapped: bool = False
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Data:
    """A dataset ready for a run. Clients share `train`; the server holds `test` and `root`."""

    info: TaskInfo
    train: Shard
    test: Shard
    root: Shard
    notes: tuple[str, ...] = ()


class Source(Method):
    """A dataset."""

    # The options that a model or partition takes with this dataset unless the user gives others.
    method_defaults: ClassVar[dict[str, dict[str, Any]]] = {}

    def default_model(self) -> str:
        return "cnn"

    def default_partition(self, path: str | None) -> str:
        return "dirichlet"

    @abstractmethod
    def read(self, path: Path | None) -> Samples:
        """The samples in `task.path`, which exists, or in a download if there is no path."""


class Tokenizer(Protocol):
    """How a pretrained model reads text. Rows are padded or cut to `length` token ids."""

    def describe(self, info: TaskInfo) -> TaskInfo:
        """The description with this tokenizer's vocabulary and special tokens."""

    def tokens(self, text: str) -> list[int]: ...

    def encode(self, texts: Sequence[str], length: int) -> Tensor: ...

    def encode_pairs(
        self, prompts: Sequence[str], replies: Sequence[str], length: int
    ) -> tuple[Tensor, Tensor]:
        """Inputs and next tokens. Those outside a reply and its end token are `IGNORED`."""


class Architecture(Method):
    """A model."""

    modalities: ClassVar[tuple[str, ...]] = ("image", "table", "text", "series")
    worker_bytes: ClassVar[int] = 0
    """What a process needs to train it, beyond torch and copies of the flat vector."""

    @property
    def is_built_in(self) -> bool:
        """Our own models are tested, so a run spares them the trial that a plugin's gets."""
        return type(self).__module__.startswith(f"{__package__}.models.")

    @property
    def trains_whole(self) -> bool:
        """Whether it is known, before it is built, that no parameter is frozen."""
        return self.is_built_in

    @property
    def base_name(self) -> str | None:
        """Where its pretrained weights come from, if it has any."""
        return None

    def check(self, info: TaskInfo) -> None:
        """Raise `InputError` if the model cannot take this dataset."""
        if info.modality not in self.modalities:
            raise InputError(
                f"task.model: {self.name} takes {' or '.join(self.modalities)} data, and "
                f"{info.dataset} is {info.modality} data. Leave task.model out to get one that "
                "suits it."
            )

    def tokenizer(self, info: TaskInfo | None = None) -> Tokenizer | None:
        """The model's own, if it does not take the dataset's vocabulary. A worker gives `info`."""
        return None

    def adapt(self, info: TaskInfo, timed: bool) -> TaskInfo:
        """The description that a run of this model works with. Only the server asks."""
        return info

    def export(self, module: nn.Module, run: Path) -> None:
        """Leave the final model in the run's directory in another library's layout too."""

    @abstractmethod
    def build(self, info: TaskInfo) -> nn.Module:
        """A module from a batch of normalised inputs to logits or forecasts."""


class Partition(Method):
    """A way to divide the training samples."""

    @abstractmethod
    def split(
        self, data: Data, population: int, random: np.random.Generator
    ) -> list[NDArray[np.int64]]:
        """Each client's indices into `data.train`, which has a sample for every client."""
