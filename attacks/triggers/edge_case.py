"""Edge case: give the attacker's label to a kind of image that honest clients never see.

Wang et al., NeurIPS 2020.

Nothing is painted. Each poisoned sample is replaced by an image from a pool, which repeats within a
batch only if it is too small to fill it. ASR is the share of the pool's held-out images that get
the attacker's label, and the task's own test set plays no part in it.

The published pools are Southwest airliners as trucks on CIFAR-10, and ARDIS's sevens as ones on
handwriting. `crossed_sevens` is a generated stand-in for ARDIS that needs no download. It is the
default on `digits`, and is recorded under its own name.
"""

import os
from collections.abc import Iterator
from typing import Any

import torch
from pydantic import Field, field_validator
from torch import Tensor

from ...core.errors import InputError
from ...core.packing import State
from ...core.seeds import generator
from ...core.task import Batch, Shard
from ..base import PROBES_AT_ONCE, Trigger
from ..goals import Goal, class_goal
from ..poisoning import Stamp
from ..registry import trigger
from ..setting import AttackSetting, FederationInfo, PoolLoader
from ..turn import Turn

_DRAWN = "crossed_sevens"
_POOLS = {"cifar10": "southwest", "femnist": "ardis", "mnist": "ardis", "digits": _DRAWN}
_TARGETS = {"southwest": 9, "ardis": 1, _DRAWN: 1}


@trigger("edge_case")
class EdgeCase(Trigger):
    threat = "Changes the attacker's own training data, and owns a pool of unusual images."

    pool: str | None = Field(
        None,
        description="`southwest`, `ardis`, `crossed_sevens`, an image dataset, or `images` for a "
        "folder. If null, `images` given a path and no published pool, and else the dataset's own.",
    )
    path: str | None = Field(None, description="A local copy of the pool.")
    samples: int = Field(
        1000, ge=1, le=100_000, description="The most images for training, and for the test."
    )

    @field_validator("path")
    @classmethod
    def _absolute(cls, given: str | None) -> str | None:
        """The stored experiment has to mean the same from any working directory."""
        return os.path.abspath(os.path.expanduser(given)) if given else given

    def check(self, setting: AttackSetting) -> None:
        if setting.config.labels == "all2all":
            raise InputError(
                "attack.labels=all2all moves each class to the next, and edge_case's images "
                "belong to no class. Use all2one."
            )

    def in_force(self, setting: AttackSetting) -> dict[str, Any]:
        return {"pool": self._pool(setting.scene)}

    def assets(self, scene: FederationInfo, load_pool: PoolLoader) -> State:
        name = self._pool(scene)
        if name != _DRAWN:
            train = load_pool(name, self.path, self.samples, split="train")
            test = load_pool(name, self.path, self.samples, split="test")
        elif self.path is None:
            train, test = crossed_sevens(2 * self.samples, scene.info.input_shape).chunk(2)
        else:
            raise InputError(f"attack.trigger: {_DRAWN} is generated. Drop path, or use `images`.")
        return {"pool": {"train": train, "test": test}}

    def goal(self, setting: AttackSetting) -> Goal:
        return class_goal(setting, _TARGETS.get(self._pool(setting.scene)))

    def describe(self, setting: AttackSetting) -> str:
        sizes = {split: len(images) for split, images in setting.assets["pool"].items()}
        return (
            f"The pool is {self._pool(setting.scene)}, with {sizes['train']} images for training "
            f"and {sizes['test']} held out. They replace samples, so the rows below are not pairs."
        )

    def stamp(self, setting: AttackSetting, state: State) -> Stamp:
        pool = setting.assets["pool"]["test"]
        return lambda inputs: pool[torch.arange(len(inputs)) % len(pool)].to(inputs)

    def training_stamp(self, turn: Turn, state: State) -> Stamp:
        pool, random = turn.setting.assets["pool"]["train"], turn.work.generator("edge case")
        turn.details["pool"] = self._pool(turn.setting.scene)

        def replace(inputs: Tensor) -> Tensor:
            order = torch.randperm(len(pool), generator=random)
            images: Tensor = pool[order[torch.arange(len(inputs)) % len(pool)]]
            return images.to(inputs)

        return replace

    def probes(self, setting: AttackSetting, state: State, test: Shard) -> Iterator[Batch]:
        for images in setting.assets["pool"]["test"].split(PROBES_AT_ONCE):
            yield Batch(images, torch.zeros(len(images), dtype=torch.int64))

    def _pool(self, scene: FederationInfo) -> str:
        usual = _POOLS.get(scene.info.dataset)
        name = self.pool or ("images" if self.path and usual in (None, _DRAWN) else usual)
        if name is None:
            raise InputError(
                f"attack.trigger: no edge-case pool is published for {scene.info.dataset}. Give a "
                "folder of images, as in {name: edge_case, path: FOLDER}, or name a `pool`."
            )
        return name


def crossed_sevens(count: int, shape: tuple[int, ...]) -> Tensor:
    """Sevens with a bar through the stem, white on black, each of three shaky strokes."""
    strokes = torch.tensor(  # from (row, column) to (row, column), as shares of the image
        [[[0.2, 0.25], [0.2, 0.75]], [[0.2, 0.75], [0.85, 0.4]], [[0.52, 0.3], [0.52, 0.85]]]
    )
    ends = strokes + 0.04 * torch.randn(count, 3, 2, 2, generator=generator(0, _DRAWN))
    ends[:, 1, 0] = ends[:, 0, 1]
    pixels = torch.cartesian_prod(*((torch.arange(side) + 0.5) / side for side in shape[1:]))
    blur = 1 / min(shape[1:])

    def drawn(some: Tensor) -> Tensor:
        offset, course = pixels - some[:, :, :1], some[:, :, 1:] - some[:, :, :1]
        along = ((offset * course).sum(-1) / course.square().sum(-1)).clamp(0, 1)
        distance: Tensor = (offset - along[..., None] * course).norm(dim=-1).amin(dim=1)
        return ((0.05 - distance) / blur + 0.5).clamp(0, 1).view(-1, 1, *shape[1:])

    return torch.cat([drawn(some) for some in ends.split(100)]).expand(-1, *shape)
