"""Updates on the line from an honest one to a poisoned one."""

from torch import Tensor

LEAST_GAMMA, MOST_GAMMA = 2.0**-4, 2.0**4


def blend(honest: Tensor, poisoned: Tensor, gamma: float, trainable: int) -> Tensor:
    """(1 - gamma) h + gamma b. Buffers stop at b's, since a variance could turn negative."""
    mixed = honest.lerp(poisoned, gamma)
    if gamma > 1:
        mixed[trainable:] = poisoned[trainable:]
    return mixed
