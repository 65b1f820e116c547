"""How many client processes this machine has memory for."""

import logging

import torch

from ....attacks.schedules import expected_together
from ....client.pool import StartMethod
from ....core.devices import find_devices
from ....core.errors import InputError
from ...run.capacity import free_memory, server_bytes, size_text
from ...run.parts import RunParts
from .gpu_warm_up import GpuPeaks, measure_peaks

log = logging.getLogger(__name__)

# A worker's private memory before its model, and a CUDA context's on the host and on the GPU.
_WORKER_BYTES = {"fork": 40 << 20, "spawn": 320 << 20}
_CONTEXT_BYTES = 600 << 20
# Received model, working copy, gradient, momentum and update.
_WORKER_COPIES = 5
_USABLE = 0.9  # of free memory
_RISK = 0.01  # that some round of a run draws more attackers than there is room for


def local_processes(parts: RunParts, method: StartMethod) -> int:
    """Fewer than were asked for if memory is short, which changes no untimed run's result."""
    experiment, clients = parts.experiment, parts.experiment.clients
    devices = [d for name in clients.device for d in find_devices(name, "clients.device")]
    gpus = [device for device in devices if device.type == "cuda"]
    values, wanted = parts.model.layout.size, experiment.processes
    each = _WORKER_BYTES[method] + (_CONTEXT_BYTES if gpus else 4 * values * _WORKER_COPIES)
    each += experiment.task.model.worker_bytes
    free = free_memory() - server_bytes(clients.per_round, values, parts.model.vector.is_cuda)
    limits = {f"memory, at {size_text(each)} each": int(_USABLE * free) // each}
    if gpus:
        peaks, attackers = measure_peaks(parts, gpus[0]), _most_attackers(parts)
        sizes = f"{size_text(_CONTEXT_BYTES + peaks.honest)} each"
        sizes += f" and {size_text(_CONTEXT_BYTES + peaks.attacker)} to attack" * bool(attackers)
        for gpu in gpus:
            room = fitting(int(_USABLE * torch.cuda.mem_get_info(gpu)[0]), peaks, attackers)
            limits[f"{gpu}, at {sizes}"] = room * len(devices) // gpus.count(gpu)
    scarce, most = min(limits.items(), key=lambda item: item[1])
    if wanted <= most:
        return wanted
    short = f"{wanted} client processes do not fit in {scarce}. There is room for {max(most, 0)}"
    if most < 1:
        raise InputError(f"{short}. Choose a smaller model or batch, or free some memory.")
    if experiment.races_processes and not experiment.replay and most < experiment.at_once:
        raise InputError(
            f"{short}, and a timed round needs one for each of its {experiment.at_once} clients. "
            "Lower clients.per_round, or set engine=simulated."
        )
    count = min(most, experiment.at_once)
    log.info("%s, so %d share the work", short, count)
    return count


def fitting(free: int, peaks: GpuPeaks, attackers: int) -> int:
    """The processes that one GPU holds, if up to `attackers` of them attack at once."""
    attacking = _CONTEXT_BYTES + peaks.attacker
    if free < attackers * attacking:
        return free // attacking
    return attackers + (free - attackers * attacking) // (_CONTEXT_BYTES + peaks.honest)


def _most_attackers(parts: RunParts) -> int:
    from scipy.stats import hypergeom

    config, scene = parts.experiment.attack, parts.attack.setting.scene
    if not scene.attackers:
        return 0
    if config.schedule.forcing:
        return int(expected_together(config, scene))
    draw = hypergeom(scene.population, len(scene.attackers), scene.per_round)
    return max(1, int(draw.isf(_RISK / max(1, parts.experiment.rounds))))
