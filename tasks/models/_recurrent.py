"""What the recurrent models share. Each forecasts, classifies text or predicts the next word.

The forecasters' sizes follow Perifanis et al., Computer Networks 2023, and the sliding form
FedSTL (An et al., AAAI 2024). The text models' sizes follow BackFed.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..base import Architecture
from ._forecaster import Forecaster, xavier_linear


class Recurrent(Architecture):
    modalities = ("series", "text")
    cell: ClassVar[Any]

    hidden: int | None = Field(None, ge=1, description="Width. If unset, 128, or 200 for text.")
    layers: int | None = Field(
        None, ge=1, le=1000, description="Depth. If unset, 1, or 2 for text."
    )
    dropout: float | None = Field(
        None, ge=0, lt=1, description="If unset, 0 to forecast, 0.1 to classify, 0.2 for words."
    )
    residual: bool = Field(False, description="Add the output to the persistence forecast.")
    span: int | None = Field(
        None,
        ge=1,
        description="Take a step for each forecast row, reading this many rows of the window and "
        "moving on by one. If unset, read a row a step and forecast from the last state.",
    )

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        if info.kind != "forecasting":
            if self.residual or self.span:
                raise InputError(
                    f"task.model: residual and span are for forecasting, and {info.dataset} is "
                    "text. Leave them out."
                )
        elif self.span and self.span + info.target_shape[0] - 1 > info.input_shape[0]:
            raise InputError(
                f"task.model: span={self.span} slides over {self.span + info.target_shape[0] - 1} "
                f"rows, and the window has {info.input_shape[0]}. Lower span, or set it to null."
            )

    def build(self, info: TaskInfo) -> nn.Module:
        is_text = info.modality == "text"
        hidden = self.hidden or (200 if is_text else 128)
        layers = self.layers or (2 if is_text else 1)
        usual = {"forecasting": 0.0, "classification": 0.1, "next_word": 0.2}[info.kind]
        dropout = usual if self.dropout is None else self.dropout
        inputs = hidden if is_text else info.input_shape[1] * (self.span or 1)
        body = self.cell(inputs, hidden, layers, batch_first=True, dropout=dropout * (layers > 1))
        if info.kind == "forecasting":
            return _Forecaster(info, self.residual, body, dropout, self.span)
        return (_NextWord if info.kind == "next_word" else _TextClassifier)(info, body, dropout)


class _Forecaster(Forecaster):
    def __init__(
        self, info: TaskInfo, residual: bool, body: nn.RNNBase, dropout: float, span: int | None
    ) -> None:
        super().__init__(info, residual)
        horizon, outputs = info.target_shape
        self.span = span
        self.body = body
        self.dropout = nn.Dropout(dropout)
        self.head = xavier_linear(body.hidden_size, outputs if span else horizon * outputs)

    def values(self, windows: Tensor) -> Tensor:
        if self.span:
            steps = windows.unfold(1, self.span, 1)[:, : self.info.target_shape[0]].flatten(2)
            states = self.body(steps)[0]
        else:
            states = self.body(windows)[0][:, -1]
        values: Tensor = self.head(self.dropout(states))
        return values


class _TextClassifier(nn.Module):
    def __init__(self, info: TaskInfo, body: nn.RNNBase, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(info.vocabulary), body.hidden_size)
        self.body = body
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(body.hidden_size, info.classes)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)

    def forward(self, tokens: Tensor) -> Tensor:
        # The state after the last word decides, so the padding is never run through.
        places = torch.arange(tokens.shape[1], device=tokens.device)
        last = ((tokens != 0) * places).amax(dim=1)
        states = self.body(self.embedding(tokens[:, : int(last.max()) + 1]))[0]
        logits: Tensor = self.head(self.dropout(states[torch.arange(len(tokens)), last]))
        return logits


class _NextWord(nn.Module):
    """While it trains, each row starts from the state that it ended the last batch in."""

    def __init__(self, info: TaskInfo, body: nn.RNNBase, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(info.classes, body.hidden_size)
        self.body = body
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(body.hidden_size, info.classes)
        self.head.weight = self.embedding.weight
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        nn.init.zeros_(self.head.bias)
        self._carries = not info.instructions
        self._state: list[Tensor] = []

    def forget(self) -> None:
        self._state = []

    def forward(self, tokens: Tensor) -> Tensor:
        start: Any = None
        if self.training and self._state and self._state[0].shape[1] >= len(tokens):
            parts = tuple(part[:, : len(tokens)].contiguous() for part in self._state)
            start = parts if len(parts) > 1 else parts[0]
        states, end = self.body(self.dropout(self.embedding(tokens)), start)
        if self.training and self._carries:
            self._state = [part.detach() for part in (end if isinstance(end, tuple) else [end])]
        logits: Tensor = self.head(self.dropout(states))
        return logits
