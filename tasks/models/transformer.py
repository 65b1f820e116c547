"""A causal Transformer (Vaswani et al., NeurIPS 2017) for the next word, in BackFed's sizes."""

import math
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..base import Architecture
from ..registry import model


@model("transformer")
class Transformer(Architecture):
    """A Transformer that predicts the next word."""

    modalities = ("text",)

    width: int = Field(400, ge=2, multiple_of=2, description="Of embeddings and every layer.")
    layers: int = Field(4, ge=1, le=1000, description="Depth.")
    heads: int = Field(8, ge=1, description="Attention heads. They share the width evenly.")
    dropout: float = Field(0.2, ge=0, lt=1, description="After the embedding, and in each layer.")

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width={self.width} must be a multiple of heads={self.heads}.")
        return self

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        if info.kind != "next_word":
            raise InputError(
                f"task.model: transformer predicts the next word, and {info.dataset} has classes. "
                "Use lstm."
            )

    def build(self, info: TaskInfo) -> nn.Module:
        return _NextWord(self, info.classes)


class _NextWord(nn.Module):
    def __init__(self, sizes: Transformer, words: int) -> None:
        super().__init__()
        width = sizes.width
        self.embedding = nn.Embedding(words, width)
        self.dropout = nn.Dropout(sizes.dropout)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, sizes.heads, width, sizes.dropout, batch_first=True)
            for _ in range(sizes.layers)
        )
        self.head = nn.Linear(width, words)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        length, width, device = tokens.shape[1], self.embedding.embedding_dim, tokens.device
        rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
        angles = torch.arange(length, device=device)[:, None] * rates
        positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)
        states = self.dropout(self.embedding(tokens) * math.sqrt(width) + positions)
        future = nn.Transformer.generate_square_subsequent_mask(length, device)
        for layer in self.layers:
            states = layer(states, future, is_causal=True)
        logits: Tensor = self.head(states)
        return logits
