"""The eight templates of FLORAL's Table I, and a user's own, each with its tight thresholds.

Strict comparisons in the table are read as <= and >=, which is what gives them a tightest value.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import torch
from pydantic import AfterValidator, Field, NonNegativeInt, model_validator
from torch import Tensor

from ...core.errors import InputError, suggest
from ...core.options import Method
from ...core.registry import Registry
from .inference import Property, bounded, median, split, tighten
from .mining import mine
from .monitor import Monitor, as_floats
from .tree import (
    Always,
    And,
    Atom,
    Binary,
    Eventually,
    Expression,
    Implies,
    Interval,
    Parameter,
    Signals,
    Subformula,
    Until,
    Variable,
    atoms,
)

TRACES_AND_TIME = (-2, -1)


def _rising(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] > ends[1]:
        raise ValueError(f"the interval {list(ends)} holds no step. Put the earlier end first.")
    return ends


Steps = Annotated[tuple[NonNegativeInt, NonNegativeInt], AfterValidator(_rising)]


class Template(Method):
    """A shape of formula whose thresholds come from data."""

    variables: tuple[str, ...] | None = Field(
        None, min_length=1, description="The variables that it speaks of; all if unset."
    )

    @abstractmethod
    def structure(self, signals: Signals) -> list[Subformula]:
        """The conjuncts for traces like these, with their thresholds open."""

    def fit(self, conjuncts: Sequence[Subformula], signals: Signals) -> Property:
        """Tight thresholds for a structure, over the last two axes: traces, then time."""
        monitor, values = Monitor(signals), dict[str, Tensor]()
        for conjunct in conjuncts:
            values.update(self.solve(conjunct, atoms(conjunct), monitor))
        never = torch.zeros_like(next(iter(values.values())), dtype=torch.bool)
        return Property(tuple(conjuncts), values, never, never)

    def solve(self, conjunct: Any, parts: list[Atom], monitor: Monitor) -> dict[str, Tensor]:
        """One conjunct's thresholds. A lone one is the least margin at a threshold of zero."""
        (atom,) = parts
        margin = monitor.robustness(conjunct.bind({_name(atom): 0}), Interval(0, 0))
        least = margin.amin(TRACES_AND_TIME)
        return {_name(atom): least if atom.comparison == ">=" else -least}


TEMPLATES = Registry[Template]("template")


def infer(template: str | Mapping[str, Any], signals: Signals) -> Property:
    """The tightest instance of a template that all the traces satisfy.

    `template` is a name or `{name: ..., option: ...}`, as in a config. Each signal is one trace,
    traces x time, or has further leading axes, each index of which is inferred separately.
    """
    method = TEMPLATES.build(template)
    Monitor(signals)  # refuses ragged or empty signals
    batched = {name: torch.atleast_2d(as_floats(x)) for name, x in signals.items()}
    if not all(signal.numel() and signal.isfinite().all() for signal in batched.values()):
        raise InputError("thresholds can be inferred only from one or more finite traces.")
    return method.fit(method.structure(batched), batched)


def require_variables(names: Sequence[str], known: Mapping[str, Any]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"there is no variable '{name}'. {suggest(name, known)}")


class _Tabled(Template):
    """A template whose shape depends only on the variables' names and the traces' length."""

    def structure(self, signals: Signals) -> list[Subformula]:
        names = list(dict.fromkeys(self.variables or signals))
        require_variables(names, signals)
        steps = signals[names[0]].shape[-1]
        shapes = self.shapes([Variable(name) for name in names], steps)
        return [split(_numbered(shape, place), steps)[0] for place, shape in enumerate(shapes)]

    @abstractmethod
    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        """Each conjunct, with parameters that need be distinct only within it."""


class _Windowed(_Tabled):
    window: int = Field(2, ge=1, description="Steps in a window. The last may be shorter.")
    stride: int | None = Field(None, ge=1, description="Steps between windows; `window` if unset.")

    def windows(self, steps: int) -> list[Interval]:
        starts = range(0, steps, self.stride or self.window)
        return [Interval(start, min(start + self.window, steps) - 1) for start in starts]


@TEMPLATES.register("range")
class Range(_Windowed):
    """Operational range: in each window, x stays between b and a."""

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        for x in variables:
            for window in self.windows(steps):
                yield Always(window, And((_at_least(x, "b"), _at_most(x, "a"))))

    def solve(self, conjunct: Any, parts: list[Atom], monitor: Monitor) -> dict[str, Tensor]:
        low, high = parts
        x = monitor.values(low.left, conjunct.interval)
        return {_name(low): x.amin(TRACES_AND_TIME), _name(high): x.amax(TRACES_AND_TIME)}


@TEMPLATES.register("existence")
class Existence(_Windowed):
    """In each window, x reaches up to a and down to b, or enters the band between b and a."""

    form: Literal["extremes", "band"] = Field(
        "extremes", description="The table's description, or its printed formula."
    )

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        for x in variables:
            for window in self.windows(steps):
                if self.form == "band":
                    yield Eventually(window, And((_at_least(x, "b"), _at_most(x, "a"))))
                else:
                    yield Eventually(window, _at_least(x, "a"))
                    yield Eventually(window, _at_most(x, "b"))

    def solve(self, conjunct: Any, parts: list[Atom], monitor: Monitor) -> dict[str, Tensor]:
        if self.form == "extremes":
            return super().solve(conjunct, parts, monitor)
        low, high = parts
        x = monitor.values(low.left, conjunct.interval)
        a = x.amin(-1).amax(-1)
        b = x.where(x <= a[..., None, None], -math.inf).amax(-1).amin(-1)
        return {_name(low): b, _name(high): a}


@TEMPLATES.register("until")
class StaysUntil(_Windowed):
    """From step 0, x stays at or below a until, inside the window, it falls to b."""

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        for x in variables:
            for window in self.windows(steps):
                yield Until(_at_most(x, "a"), window, _at_most(x, "b"))

    def solve(self, conjunct: Any, parts: list[Atom], monitor: Monitor) -> dict[str, Tensor]:
        held, reached = parts
        x = monitor.values(held.left, Interval(0, conjunct.interval.last))
        inside, peaks = x[..., conjunct.interval.span], x.cummax(-1).values
        b = inside.amin(-1).amax(-1)
        on_arrival = peaks[..., conjunct.interval.span].where(
            inside <= b[..., None, None], math.inf
        )
        return {_name(held): on_arrival.amin(-1).amax(-1), _name(reached): b}


@TEMPLATES.register("intra_task")
class IntraTask(_Windowed):
    """In each window, the first variable exceeds the second by at least a."""

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        difference = Binary("-", *_pair(self.name, variables))
        for window in self.windows(steps):
            yield Always(window, _at_least(difference, "a"))


@TEMPLATES.register("implication")
class Implication(_Tabled):
    """Whenever x is at or above its median a, it reaches b soon after."""

    during: Steps | None = Field(None, description="Steps checked; all that fit if unset.")
    within: Steps = Field((1, 3), description="When the response is due, from the trigger.")

    def pairs(self, variables: Sequence[Variable]) -> list[tuple[Variable, Variable]]:
        return [(x, x) for x in variables]

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        for cause, effect in self.pairs(variables):
            response = Eventually(Interval(*self.within), _at_least(effect, "b"))
            yield Always(Interval(*self.during or ()), Implies(_at_least(cause, "a"), response))

    def fit(self, conjuncts: Sequence[Subformula], signals: Signals) -> Property:
        monitor, values, idle = Monitor(signals), dict[str, Tensor](), []
        for conjunct in conjuncts:
            assert isinstance(conjunct, Always)
            cause, effect = atoms(conjunct)
            # A trigger left free would rise until it never fired.
            a = median(monitor.values(cause.left).flatten(-2), dim=-1)
            fired = monitor.values(cause.left, conjunct.interval) >= a[..., None, None]
            response = Eventually(Interval(*self.within), effect.bind({_name(effect): 0}))
            b = monitor.robustness(response, conjunct.interval).where(fired, math.inf)
            strictest = monitor.values(effect.left).amax(TRACES_AND_TIME)
            values |= {_name(cause): a, _name(effect): b.amin(TRACES_AND_TIME).minimum(strictest)}
            idle.append(~fired.any(TRACES_AND_TIME))
        vacuous = torch.stack(idle).any(0)
        return Property(tuple(conjuncts), values, torch.zeros_like(vacuous), vacuous)


@TEMPLATES.register("nested")
class Nested(Implication):
    """Whenever the first variable is at or above its median a, the second reaches b soon after."""

    def pairs(self, variables: Sequence[Variable]) -> list[tuple[Variable, Variable]]:
        return [_pair(self.name, variables)]


@TEMPLATES.register("eventualities")
class Eventualities(_Windowed):
    """In each of several intervals, x reaches a at some step."""

    intervals: tuple[Steps, ...] = Field((), description="The intervals; the windows if empty.")

    def shapes(self, variables: Sequence[Variable], steps: int) -> Iterator[Subformula]:
        for x in variables:
            for window in [Interval(*ends) for ends in self.intervals] or self.windows(steps):
                yield Eventually(window, _at_least(x, "a"))


@TEMPLATES.register("template_free")
class TemplateFree(Template):
    """The conjuncts that best tell the traces from shuffled or noisy copies of themselves."""

    conjuncts: int = Field(8, ge=1, le=64, description="The most conjuncts to mine.")
    seed: int = Field(0, description="Keys the decoys.")

    def structure(self, signals: Signals) -> list[Subformula]:
        require_variables(self.variables or (), signals)
        chosen = {name: signals[name] for name in self.variables or signals}
        mined = mine(chosen, self.conjuncts, self.seed)
        return [_numbered(shape, place) for place, shape in enumerate(mined)]


@TEMPLATES.register("formula")
class Written(Template):
    """A user's own formula, with `?name` for each threshold to infer."""

    text: str = Field(description="The formula.")
    order: tuple[str, ...] = Field((), description="Parameters to tighten before the others.")

    @model_validator(mode="after")
    def _can_be_tightened(self) -> Self:
        formula = self._parsed()
        if self.variables:
            raise ValueError("a formula names its own variables. Remove `variables`.")
        if not formula.parameters or not formula.variables:
            raise ValueError(
                "a template needs a variable and a ?parameter. A fixed formula is a rule."
            )
        for name in (*self.order, *formula.parameters):
            if name not in formula.parameters:
                raise ValueError(f"there is no ?{name}. {suggest(name, formula.parameters)}")
            bounded(formula, name)
        return self

    def structure(self, signals: Signals) -> list[Subformula]:
        formula = self._parsed()
        require_variables(formula.variables, signals)
        return split(formula, signals[formula.variables[0]].shape[-1])

    def fit(self, conjuncts: Sequence[Subformula], signals: Signals) -> Property:
        return tighten(conjuncts, signals, self.order)

    def _parsed(self) -> Subformula:
        from .parser import parse_tree

        return parse_tree(self.text)


def _at_least(expression: Expression, parameter: str) -> Atom:
    return Atom(expression, ">=", Parameter(parameter))


def _at_most(expression: Expression, parameter: str) -> Atom:
    return Atom(expression, "<=", Parameter(parameter))


def _name(atom: Atom) -> str:
    assert isinstance(atom.right, Parameter)
    return atom.right.name


def _numbered(shape: Subformula, place: int) -> Subformula:
    """The shape with its place added to each parameter's name."""
    if isinstance(shape, Atom):
        return Atom(shape.left, shape.comparison, Parameter(f"{_name(shape)}{place}"))
    return shape.with_operands(lambda operand: _numbered(operand, place))


def _pair(template: str, variables: Sequence[Variable]) -> tuple[Variable, Variable]:
    if len(variables) != 2:
        found = ", ".join(x.name for x in variables)
        raise InputError(
            f"the {template} template relates two variables, found {len(variables)} ({found}). "
            "Set `variables: [first, second]`."
        )
    return variables[0], variables[1]
