"""The formula that users hold: a tree, with the means to evaluate it."""

from dataclasses import dataclass

from torch import Tensor

from .monitor import Monitor
from .tree import Interval, Signals, Subformula, UntilKind, Values


@dataclass(frozen=True)
class Formula:
    """A statement about traces. Results keep the signals' leading axes and their device."""

    tree: Subformula

    def robustness(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> Tensor:
        """By how much the formula holds (positive) or fails (negative) at each step."""
        return Monitor(signals, parameters, until).robustness(self.tree)

    def truth(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> Tensor:
        """Whether it holds at each step. This decides the cases where robustness is zero."""
        return Monitor(signals, parameters, until).truth(self.tree)

    def satisfied(
        self, signals: Signals, parameters: Values | None = None, *, until: UntilKind = "closed"
    ) -> Tensor:
        """Whether each trace satisfies it, which is its truth at step 0."""
        return Monitor(signals, parameters, until).truth(self.tree, Interval(0, 0))[..., 0]

    def bind(self, parameters: Values) -> "Formula":
        """The formula with numbers in place of the parameters given."""
        return Formula(self.tree.bind(parameters))

    @property
    def variables(self) -> tuple[str, ...]:
        return self.tree.variables

    @property
    def parameters(self) -> tuple[str, ...]:
        """The open thresholds, in order of first appearance."""
        return self.tree.parameters

    def __str__(self) -> str:
        return str(self.tree)


def parse(text: str) -> Formula:
    from .parser import parse_tree  # which loads lark

    return Formula(parse_tree(text))
