"""Options that BackFed sets for each dataset."""

from typing import Any


def by_dataset(dataset: str, option: str, cifar10: Any, femnist: Any, tiny: Any) -> dict[str, Any]:
    """An option's value on one of BackFed's three image datasets, and nothing on any other."""
    values = {"cifar10": cifar10, "femnist": femnist, "emnist": femnist, "tiny_imagenet": tiny}
    return {option: values[dataset]} if dataset in values else {}
