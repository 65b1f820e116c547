"""What attacks, defenses and the training loop know of a learning task.

Inputs have three forms. *Stored* is how a shard keeps them (bytes, for images). *Raw* is what
triggers see: floats, with pixels in [0, 1], or token ids. *Normalised* is what a module is fed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import torch
from torch import Tensor, nn

from .options import Options
from .recipe import Recipe

ABSTAIN = -1
"""A predicted class that is never right and never an attack's success."""

IGNORED = -100
"""A target that counts for nothing in losses and metrics, such as padding."""

Predictor = Callable[[Tensor], Tensor]
"""Raw inputs to class ids, token ids or forecasts."""


class Batch(NamedTuple):
    """Raw inputs and their targets."""

    inputs: Tensor
    targets: Tensor


@dataclass(frozen=True)
class Shard:
    """Stored inputs and their targets.

    | Task | One input | One target |
    |---|---|---|
    | Images | channels x height x width | class id |
    | Table | features | class id |
    | Text | token ids | class id, or the next token at each position |
    | Series | window x features | horizon x outputs |

    `groups` gives each sample's site or writer, as an index into `TaskInfo.group_names`.
    Forecasting samples that the server holds are ordered by site, then by time.
    """

    inputs: Tensor
    targets: Tensor
    groups: Tensor | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: Tensor | slice) -> "Shard":
        groups = None if self.groups is None else self.groups[index]
        return Shard(self.inputs[index], self.targets[index], groups)

    def to(self, device: torch.device | str) -> "Shard":
        return Shard(self.inputs.to(device), self.targets.to(device), self.groups)


class Scaling(Options):
    """How one site's columns were scaled: original = scaled * scale + offset."""

    offset: tuple[float, ...]
    scale: tuple[float, ...]


class TaskInfo(Options):
    """A dataset without its samples. Every client is sent this."""

    dataset: str
    kind: Literal["classification", "next_word", "forecasting"]
    modality: Literal["image", "table", "text", "series"]
    input_shape: tuple[int, ...]
    target_shape: tuple[int, ...] = ()
    classes: int = 0
    class_names: tuple[str, ...] = ()
    # Per channel for images. Per column for tables, whose raw inputs are in original units.
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    # Augmentation: zero padding before a random crop, and random mirroring.
    crop_padding: int = 0
    mirror: bool = False
    # Text: a token's id is its place here. Id 0 is padding, which follows the words.
    vocabulary: tuple[str, ...] = ()
    # Next word: each row is a prompt and its reply, and does not carry on from another row.
    instructions: bool = False
    # The ids that come before and after a text or prompt, and after a reply.
    text_start: tuple[int, ...] = ()
    text_end: tuple[int, ...] = ()
    reply_end: tuple[int, ...] = ()
    feature_names: tuple[str, ...] = ()
    # Series: the features that are forecast, and each site's scaling of all the features.
    target_features: tuple[int, ...] = ()
    scalings: tuple[Scaling, ...] = ()
    # Series: the persistence forecast repeats this many of a window's last rows.
    season: int = 1
    group_names: tuple[str, ...] = ()
    # A pretrained model's digest, and whether its frozen features may come from the disk.
    base: str = ""
    cached_features: bool = False
    # The user's own loss, optimiser and metrics, as `task.objective` spells them.
    objective: dict[str, Any] | None = None


class Task(Protocol):
    """A dataset's description joined with a model, a loss and metrics."""

    @property
    def info(self) -> TaskInfo: ...

    def build_model(self) -> nn.Module:
        """A new module, initialised from torch's global stream."""

    def batches(self, shard: Shard, size: int, generator: torch.Generator) -> Iterator[Batch]:
        """One epoch of raw training batches, shuffled and augmented, on the shard's device."""

    def steps(self, samples: int, recipe: Recipe) -> int:
        """The optimiser steps of an honest round over this many samples."""

    def raw(self, shard: Shard) -> Batch:
        """A whole shard as one raw batch, in order and not augmented."""

    def tokens(self, text: str) -> list[int]:
        """The ids of some words within a text. Raises `InputError` if one is unknown."""

    def normalise(self, inputs: Tensor) -> Tensor: ...

    def start_epoch(self, module: nn.Module) -> None:
        """Drop whatever the module carries from one training batch to the next."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    def outputs(self, module: nn.Module, inputs: Tensor) -> Tensor:
        """The module's outputs for any number of raw inputs, in evaluation mode, on its device."""

    def predict(self, module: nn.Module, inputs: Tensor) -> Tensor:
        """Class ids, token ids or forecasts for raw inputs. Raises `Diverged` if not finite."""

    def evaluate(self, predict: Predictor, shard: Shard) -> dict[str, float]:
        """`accuracy`, or `mse`, `mae`, `persistence_mse` and `persistence_mae`."""
