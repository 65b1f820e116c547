"""A library's model as a module that takes a task's inputs, and gives its logits."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.backprop import ChannelsLast
from ...core.errors import InputError
from ...core.task import TaskInfo
from .features import FeatureCache

_BLOCK = 8
_PIXELS_IN_A_BLOCK = 32 * 96**2
_NEVER = -1e4


@dataclass(frozen=True)
class Loaded:
    """A library's model, with its pretrained weights.

    Attributes:
        head: The name of the output layer. A classifier replaces it.
        fresh: The tensors that the stored weights lacked.
    """

    body: nn.Module
    head: str = ""
    fresh: Sequence[str] = ()


class PretrainedNetwork(nn.Module):
    """`adapters` is peft's configuration, if the body has any."""

    def __init__(self, loaded: Loaded) -> None:
        super().__init__()
        self.body, self.fresh = loaded.body, loaded.fresh
        self.adapters: Any = None


class Classifier(PretrainedNetwork):
    """A pretrained body under a new linear head.

    Attributes:
        place: The name that the head has in the library's model.
        fixed: Nothing in the body trains, so it runs without dropout.
        block: How many rows a fixed body takes at once on a CPU.
    """

    def __init__(self, loaded: Loaded, info: TaskInfo) -> None:
        super().__init__(loaded)
        old = loaded.body.get_submodule(loaded.head)
        if not isinstance(old, nn.Linear):
            raise InputError(
                f"task.model: its output layer is a {type(old).__name__}, and only a linear one "
                "can be replaced. Choose another id."
            )
        self.body.set_submodule(loaded.head, nn.Identity())
        self.head = nn.Linear(old.in_features, info.classes, bias=old.bias is not None)
        self.place, self.fixed, self.block = loaded.head, False, _BLOCK
        self.cache: FeatureCache | None = None

    def train(self, mode: bool = True) -> Self:
        self.training = self.head.training = mode
        if self.body.training or not self.fixed:
            self.body.train(mode and not self.fixed)
        return self

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.fixed or inputs.requires_grad:
            features = self.features(inputs)
        else:
            with torch.no_grad(), torch.autocast("cuda", enabled=False):
                cache, compute = self.cache, self._in_blocks
                features = cache.features(inputs, compute) if cache else compute(inputs)
        logits: Tensor = self.head(features)
        return logits

    def features(self, inputs: Tensor) -> Tensor:
        return self.run(inputs)

    @abstractmethod
    def run(self, inputs: Tensor) -> Tensor:
        """The body's outputs, for inputs of the shape that it is to see."""

    def alike(self, inputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Row numbers, and those rows in a shape that each alone decides."""
        yield torch.arange(len(inputs), device=inputs.device), inputs

    def _in_blocks(self, inputs: Tensor) -> Tensor:
        places, parts = [], []
        size = 8 * _BLOCK if inputs.is_cuda else self.block
        for rows, alike in self.alike(inputs):
            places.append(rows)
            for block in alike.split(size):
                filled = block[torch.arange(size, device=block.device) % len(block)]
                parts.append(self.run(filled)[: len(block)])
        return torch.cat(parts)[torch.cat(places).argsort()]


@dataclass(frozen=True)
class Pixels:
    """How a model takes its images."""

    size: int
    mean: Sequence[float]
    std: Sequence[float]
    interpolation: str


class ImageClassifier(Classifier):
    """It undoes the dataset's normalisation, and resizes and normalises in its own way."""

    def __init__(self, loaded: Loaded, info: TaskInfo, pixels: Pixels) -> None:
        super().__init__(loaded, info)
        if info.input_shape[0] not in (1, len(pixels.mean)):
            raise InputError(
                f"task.model: it takes images of {len(pixels.mean)} channels, and those of "
                f"{info.dataset} have {info.input_shape[0]}. Choose another id."
            )
        given = info.mean or (0.0,), info.std or (1.0,), pixels.mean, pixels.std
        mean, std, own_mean, own_std = (torch.tensor(part).view(-1, 1, 1) for part in given)
        self.scale = nn.Buffer(std / own_std, persistent=False)
        self.shift = nn.Buffer((mean - own_mean) / own_std, persistent=False)
        self.pixels, self.order = pixels, ChannelsLast()
        # On a few small images, most of the time goes to laying out the weights.
        self.block = min(4 * _BLOCK, max(_BLOCK, _PIXELS_IN_A_BLOCK // pixels.size**2))

    def run(self, inputs: Tensor) -> Tensor:
        images = functional.interpolate(
            inputs * self.scale + self.shift,
            (self.pixels.size, self.pixels.size),
            mode="bicubic" if self.pixels.interpolation == "bicubic" else "bilinear",
            antialias=self.pixels.size < max(inputs.shape[2:]),
        )
        # oneDNN's backward pass is not safe channels-last for every shape of convolution.
        outputs = self.body(images if torch.is_grad_enabled() else self.order(images))
        features: Tensor = getattr(outputs, "logits", outputs)
        return features


class TextClassifier(Classifier):
    def features(self, inputs: Tensor) -> Tensor:
        """Rows of like length run together, so that little padding is computed."""
        lengths, order = _lengths(inputs).sort(stable=True)
        size = len(inputs) if inputs.is_cuda else max(_BLOCK, len(inputs) // 16)
        groups = zip(order.split(size), lengths.split(size), strict=True)
        parts = [self.run(inputs[rows, : int(length[-1])]) for rows, length in groups]
        return torch.cat(parts)[order.argsort()]

    def alike(self, inputs: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        widths = (_lengths(inputs) + 15) // 16 * 16
        for width in widths.unique().tolist():
            rows = (widths == width).nonzero()[:, 0]
            yield rows, inputs[rows, :width]

    def run(self, inputs: Tensor) -> Tensor:
        return _logits(self.body, inputs)


class Generator(PretrainedNetwork):
    """A causal language model. Its outputs end where the batch's longest row does.

    The output layer can be half of the work, so only places that predict a reply's token pass
    through it. The logits at the others are 0.
    """

    def __init__(self, loaded: Loaded, info: TaskInfo) -> None:
        super().__init__(loaded)
        self._head, self._marker = loaded.head, info.text_end

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens[:, : int(_lengths(tokens).max())]
        wanted, head = self._replying(tokens), self.body.get_submodule(self._head)
        with head.register_forward_pre_hook(lambda _, given: given[0][wanted][None]):
            logits = functional.pad(_logits(self.body, tokens)[0], (1, 0), value=_NEVER)
        return logits.new_zeros(*tokens.shape, logits.shape[1]).index_put_((wanted,), logits)

    def _replying(self, tokens: Tensor) -> Tensor:
        """From the token that ends the prompt to the row's last. All, if no prompt ends."""
        width = len(self._marker)
        windows = functional.pad(tokens, (width, 0)).unfold(1, width, 1)[:, 1:]
        ended = (windows == tokens.new_tensor(self._marker)).all(dim=2).cummax(dim=1).values
        return (ended | ~ended[:, -1:]) & (tokens != 0)


def _lengths(tokens: Tensor) -> Tensor:
    places = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
    return ((tokens != 0) * places).amax(dim=1).clamp(min=1)


def _logits(body: Any, tokens: Tensor) -> Tensor:
    """Our ids are the tokenizer's plus one, so that 0 is padding whatever the model pads with."""
    present = tokens != 0
    ids = torch.where(present, tokens - 1, body.config.pad_token_id)
    logits: Tensor = body(input_ids=ids, attention_mask=present.long()).logits
    return logits
