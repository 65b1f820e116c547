"""Drawing a method's options from the ranges that it declares."""

import math
from collections.abc import Mapping
from typing import Any

import optuna

from ...core.errors import InputError, suggest
from ...core.options import Method
from ...core.search import Choice, Range

_EDGE = 0.03  # of a range's width


def new_study(sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(direction="maximize", sampler=sampler)


def ranges_of(method: type[Method]) -> Mapping[str, Range | Choice]:
    """Raises `InputError` for a declaration that nothing can be drawn from."""
    where = f"{method.name}: search_ranges"
    if not isinstance(method.search_ranges, Mapping):
        raise InputError(f"{where} should map each option's name to a Range or a Choice.")
    for option, span in method.search_ranges.items():
        if option not in method.model_fields:
            raise InputError(
                f"{where} names '{option}', which is not one of its options. "
                f"{suggest(option, method.model_fields)}"
            )
        is_range = isinstance(span, Range) and span.low <= span.high
        is_range = is_range and isinstance(span, Range) and (span.low > 0 or not span.log)
        if not (is_range or (isinstance(span, Choice) and span.values)):
            raise InputError(
                f"{where}['{option}'] should be Range(low, high), with low above 0 if it is "
                "logarithmic, or Choice(a, b, ...). Import them from fedsiege.plugins."
            )
    return method.search_ranges


def draw(trial: optuna.Trial, key: str, span: Range | Choice) -> Any:
    """A value as a config spells it. Numbers keep three digits."""
    if isinstance(span, Choice):
        return span.values[trial.suggest_categorical(key, range(len(span.values)))]
    if isinstance(span.low, int) and isinstance(span.high, int):
        number: float = trial.suggest_int(key, span.low, span.high, log=span.log)
    else:
        number = trial.suggest_float(key, span.low, span.high, log=span.log)
        number = float(min(max(rounded(number), span.low), span.high))
    return f"{number}x" if span.relative else number


def rounded(number: float) -> float:
    return float(f"{number:.3g}")


def is_at_edge(value: float, span: Range | Choice) -> bool:
    if isinstance(span, Choice) or span.low == span.high:
        return False
    low, high, found = map(math.log if span.log else float, (span.low, span.high, value))
    return min(found - low, high - found) <= _EDGE * (high - low)
