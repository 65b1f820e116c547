"""The datasets, models and partitions by name."""

from ..core.registry import Registry
from .base import Architecture, Partition, Source

DATASETS: Registry[Source] = Registry("dataset", f"{__package__}.sources")
MODELS: Registry[Architecture] = Registry("model", f"{__package__}.models")
PARTITIONS: Registry[Partition] = Registry("partition", f"{__package__}.partitions")

dataset = DATASETS.register
model = MODELS.register
partition = PARTITIONS.register
