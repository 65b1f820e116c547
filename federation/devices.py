"""An emulated device: how slowly it computes and transfers, and how often it drops out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Device:
    """Bandwidth is in megabits a second, and the delay in seconds."""

    name: str = ""
    slowdown: float = 1.0
    bandwidth: float | None = None
    delay: float = 0.0
    dropout: float = 0.0

    def transfer_s(self, size: int) -> float:
        return self.delay + (8e-6 * size / self.bandwidth if self.bandwidth else 0.0)
