"""The variational autoencoder with which Snowball judges differences between updates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.model import Model
from ...core.optim import Adam
from ...core.seeds import seeded

_HIDDEN, _LATENT, _BATCH, _DRAWS = 256, 64, 8, 10


class Autoencoder:
    """Learns the sigmoid of the differences between rows. Its draws are the same on any device."""

    def __init__(self, width: int, seed: int, device: torch.device) -> None:
        with seeded(seed, "weights"):
            self._encoder = _network(width, 2 * _LATENT)  # the mean, then the log-variance
            self._decoder = _network(_LATENT, width)
        self._model = Model(nn.ModuleList([self._encoder, self._decoder]), device)
        self._random = torch.Generator().manual_seed(seed)

    def fit(self, rows: Tensor, epochs: int) -> None:
        """Train on the differences of all ordered pairs."""
        pairs = (~torch.eye(len(rows), dtype=torch.bool)).nonzero()
        optimizer = Adam([self._model.parameters])
        for _ in range(epochs):
            order = torch.randperm(len(pairs), generator=self._random)
            for batch in pairs[order].to(rows.device).split(_BATCH):
                inputs = (rows[batch[:, 0]] - rows[batch[:, 1]]).sigmoid()
                self._model.zero_gradient()
                with torch.enable_grad():
                    mean, log_variance = self._encode(inputs)
                    divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum() / 2
                    (self._errors(inputs, mean, log_variance).sum() + divergence).backward()
                optimizer.step([self._model.gradient], 1e-3)

    def error(self, row: Tensor, others: Tensor) -> float:
        """The mean reconstruction error of a row's differences to the others, in both signs."""
        inputs = torch.cat([others - row, row - others]).sigmoid()
        with torch.no_grad():
            mean, log_variance = (part.expand(_DRAWS, -1, -1) for part in self._encode(inputs))
            return float(self._errors(inputs, mean, log_variance).mean())

    def _encode(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self._encoder(inputs).chunk(2, dim=1)
        return mean, functional.softplus(log_variance)

    def _errors(self, inputs: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
        noise = torch.randn(mean.shape, generator=self._random).to(mean.device)
        outputs: Tensor = self._decoder(mean + noise * (log_variance / 2).exp()).sigmoid()
        return (outputs - inputs).square().sum(dim=-1)


def _network(inputs: int, outputs: int) -> nn.Sequential:
    layers = nn.Linear(inputs, _HIDDEN), nn.Linear(_HIDDEN, _HIDDEN), nn.Linear(_HIDDEN, outputs)
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
