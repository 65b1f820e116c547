"""How much of a GPU a client takes, found by doing a little of its work there."""

import gc
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ....core.errors import InputError
from ....core.model import Model
from ....core.packing import pack, unpack
from ....core.training import train
from ....core.watch import Watch
from ....core.work import Work
from ...coalition.orders import attack_from
from ...run.attack_parts import attack_orders
from ...run.parts import RunParts

log = logging.getLogger(__name__)

_BATCHES = 2  # the second is the first to run beside the optimiser's state


@dataclass(frozen=True)
class GpuPeaks:
    """Bytes, without the process's CUDA context."""

    honest: int
    attacker: int


@dataclass
class _LoneCoalition:
    members: tuple[int, ...]
    honest: dict[int, Tensor] = field(default_factory=dict)

    def publish(self, topic: str, payload: Any) -> None:
        pass

    def remember(self, key: str, payload: Any) -> None:
        pass

    def wait(self, topic: str, sender: int) -> None:
        return None

    def recall(self, key: str) -> None:
        return None

    def honest_updates(self) -> dict[int, Tensor]:
        return self.honest

    def hold(self, steps: int, together: int | None = None) -> int:
        return 0


def measure_peaks(parts: RunParts, gpu: torch.device) -> GpuPeaks:
    """Raises `InputError` if even one client does not fit. It leaves `parts` as they were."""
    experiment, rows = parts.experiment, max(parts.shares, key=len)
    coalition = _LoneCoalition(parts.attackers[:1])

    def new_work(batch_size: int) -> Work:
        return Work(
            parts.task,
            Model.from_blueprint(parts.task, parts.model.blueprint(), gpu),
            parts.model.vector.to(gpu, copy=True),
            parts.data.train[rows].to(gpu)[: _BATCHES * batch_size],
            experiment.training,
            round=experiment.attack.start,
            client=parts.attackers[0] if parts.attackers else 0,
            watch=Watch(sleep=lambda seconds: None),
        )

    def be_honest() -> None:
        work = new_work(experiment.training.batch_size)
        work.reset()
        train(work)
        others = range(experiment.population, experiment.population + experiment.clients.per_round)
        coalition.honest = dict.fromkeys(others, work.delta().cpu())

    def attack() -> None:
        attacker = attack_from(unpack(pack(attack_orders(experiment, parts.attack))), parts.task)
        work = new_work(attacker.recipe.batch_size)
        work.reset()
        attacker.run(work, coalition)

    honest = _peak(be_honest, gpu, "an honest client", "training")
    attacker = _peak(attack, gpu, "an attacker", "attack.training") if parts.attackers else 0
    return GpuPeaks(honest, max(honest, attacker))


def _peak(work: Callable[[], None], gpu: torch.device, who: str, recipe: str) -> int:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(gpu)
    before = torch.cuda.memory_reserved(gpu)
    try:
        work()
    except torch.OutOfMemoryError:
        raise InputError(
            f"{who} alone does not fit in {gpu}'s free memory. Lower {recipe}.batch_size, or "
            "choose a smaller model."
        ) from None
    except Exception as error:  # noqa: BLE001 - a real fault will also fail the run, with its cause
        log.debug("the warm-up as %s ended early: %s", who, error)
    peak = torch.cuda.max_memory_reserved(gpu) - before
    gc.collect()
    torch.cuda.empty_cache()
    return peak
