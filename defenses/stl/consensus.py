"""From many clients' forecasts to one global property, and each client's standing against it.

Forecasts are clients x traces x variables x steps. Every trace has thresholds of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .finch import cluster_means, finch
from .inference import checks, median
from .monitor import Monitor
from .templates import Range, Template
from .traces import Traces
from .tree import Always, Parameter, Subformula, atoms


@dataclass(frozen=True)
class Checks:
    """Clients x traces x checks: one for each step of an outer `always`, or else for a conjunct."""

    passed: Tensor
    margins: Tensor


class Verifier:
    """A template's conjuncts, applied to one set of traces.

    Attributes:
        parameters: The open thresholds, in the order of a threshold vector's last axis.
        owners: The conjunct that each check belongs to.
        check_units: Traces x checks. Dividing by it takes a margin to scaled units.
    """

    def __init__(self, template: Template, conjuncts: Sequence[Subformula], traces: Traces) -> None:
        self.template, self.conjuncts, self.traces = template, conjuncts, traces
        bounds: dict[str, list[str]] = {}
        spoken_of = []
        for conjunct in conjuncts:
            named = [(atom.right, atom.variables) for atom in atoms(conjunct)]
            spoken_of.append([name for _, variables in named for name in variables])
            for right, variables in named:
                if isinstance(right, Parameter):
                    bounds.setdefault(right.name, []).extend(variables)
        self.parameters = tuple(bounds)
        self._units = traces.units(list(bounds.values()))
        owners = [place for place, part in enumerate(conjuncts) for _ in _checked_steps(part)]
        self.owners = torch.tensor(owners, device=traces.scale.device)
        self.check_units = traces.units(spoken_of)[:, self.owners]

    def infer(self, forecasts: Tensor) -> Tensor:
        """Each client's tight thresholds: clients x traces x parameters."""
        found = self.template.fit(self.conjuncts, self.traces.signals(forecasts.unsqueeze(-3)))
        return torch.stack([found.values[name] for name in self.parameters], dim=-1)

    def agree(self, local: Tensor) -> tuple[Tensor, Tensor]:
        """The median over FINCH's finest clusters of their mean thresholds, and the clusters."""
        # In scaled units, so that the column with the largest numbers does not decide alone.
        labels = next(finch((local / self._units).flatten(1)))
        return median(cluster_means(local, labels), dim=0), labels

    def check(self, forecasts: Tensor, thresholds: Tensor) -> Checks:
        values = dict(zip(self.parameters, thresholds.unbind(-1), strict=True))
        monitor = Monitor(self.traces.signals(forecasts), values)
        return Checks(
            torch.cat([checks(monitor.truth, part) for part in self.conjuncts], dim=-1),
            torch.cat([checks(monitor.robustness, part) for part in self.conjuncts], dim=-1),
        )

    def band(self, thresholds: Tensor) -> Tensor | None:
        """The least and most allowed, if it says so: 2 x traces x variables x steps."""
        return None

    def worst(
        self, result: Checks, client: int, thresholds: Tensor
    ) -> tuple[str, Subformula, float]:
        """The trace and conjunct that a client fails by most, and by how much."""
        margins = result.margins[client]
        failed = (margins / self.check_units).masked_fill(result.passed[client], torch.inf)
        trace, check = divmod(int(failed.argmin()), failed.shape[1])
        values = dict(zip(self.parameters, thresholds[trace].tolist(), strict=True))
        conjunct = self.conjuncts[int(self.owners[check])].bind(values)
        return self.traces.labels[trace], conjunct, abs(float(margins[trace, check]))


class RangeVerifier(Verifier):
    """The same for the range template, with its hundreds of windows in a few operations."""

    def __init__(self, template: Template, conjuncts: Sequence[Subformula], traces: Traces) -> None:
        super().__init__(template, conjuncts, traces)
        points = [
            (variable, step)
            for part in conjuncts
            for variable in [traces.variables.index(atoms(part)[0].variables[0])]
            for step in _checked_steps(part)
        ]
        self._variable, self._step = self.owners.new_tensor(points).unbind(1)

    def infer(self, forecasts: Tensor) -> Tensor:
        points = forecasts[..., self._variable, self._step]
        blank = points.new_zeros(*points.shape[:-1], len(self.conjuncts))
        owners = self.owners.expand_as(points)
        ends = [
            blank.scatter_reduce(-1, owners, points, end, include_self=False)
            for end in ("amin", "amax")
        ]
        return torch.stack(ends, dim=-1).flatten(-2)

    def check(self, forecasts: Tensor, thresholds: Tensor) -> Checks:
        points = forecasts[..., self._variable, self._step]
        low, high = thresholds[:, 2 * self.owners], thresholds[:, 2 * self.owners + 1]
        margins = torch.minimum(points - low, high - points)
        return Checks(margins >= 0, margins)

    def band(self, thresholds: Tensor) -> Tensor:
        steps = int(self._step.max()) + 1
        blank = thresholds.new_full(
            (len(thresholds), len(self.traces.variables) * steps), torch.nan
        )
        places = (self._variable * steps + self._step).expand(len(thresholds), -1)
        # Where windows overlap, the narrowest binds.
        ends = [
            blank.scatter_reduce(-1, places, thresholds[:, column], end, include_self=False)
            for column, end in ((2 * self.owners, "amax"), (2 * self.owners + 1, "amin"))
        ]
        return torch.stack(ends).view(2, len(thresholds), -1, steps)


def verifier_for(template: Template, conjuncts: Sequence[Subformula], traces: Traces) -> Verifier:
    return (RangeVerifier if isinstance(template, Range) else Verifier)(template, conjuncts, traces)


def _checked_steps(conjunct: Subformula) -> range:
    if not isinstance(conjunct, Always):
        return range(1)
    assert conjunct.interval.last is not None  # `split` has closed it
    return range(conjunct.interval.first, conjunct.interval.last + 1)
