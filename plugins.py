"""What a plugin imports: each kind's base class, its decorator, and the values that it handles."""

from .attacks.base import Defaults, Stage, Strategy, Timing, Trigger
from .attacks.registry import strategy, timing, trigger
from .attacks.turn import Turn
from .core.errors import InputError
from .core.search import Choice, Range
from .core.sizes import Size, absolute
from .core.task import Shard, TaskInfo
from .core.training import Hook
from .core.updates import Updates, Verdict
from .defenses.base import Aggregate, Defense
from .defenses.context import Context
from .defenses.registry import defense
from .tasks.base import Architecture, Samples, Source
from .tasks.objectives import Objective, objective
from .tasks.registry import dataset, model

__all__ = [
    "Aggregate",
    "Architecture",
    "Choice",
    "Context",
    "Defaults",
    "Defense",
    "Hook",
    "InputError",
    "Objective",
    "Range",
    "Samples",
    "Shard",
    "Size",
    "Source",
    "Stage",
    "Strategy",
    "TaskInfo",
    "Timing",
    "Trigger",
    "Turn",
    "Updates",
    "Verdict",
    "absolute",
    "dataset",
    "defense",
    "model",
    "objective",
    "strategy",
    "timing",
    "trigger",
]
