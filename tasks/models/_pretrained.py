"""What the pretrained models share: their options, what trains, and their export."""

import importlib.util
from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator
from torch import nn

from ...core.errors import InputError
from ...core.seeds import seeded
from ...core.task import TaskInfo
from ...core.tensors import copy_module, mark_base, slots
from ..base import Architecture
from ..pretrained import adapters, bases
from ..pretrained.features import FeatureCache
from ..pretrained.networks import Classifier, Loaded, PretrainedNetwork


class Pretrained(Architecture):
    packages: ClassVar[tuple[str, ...]]
    worker_bytes = 1500 << 20

    id: str = Field(
        min_length=1, description="A folder, or a name on the hub, as `ID` or `ID@REVISION`."
    )
    train: Literal["head", "lora", "all"] = Field(
        "lora", description="A new output layer alone, adapters too, or every weight."
    )
    rank: int = Field(8, ge=1, le=4096, description="Of each adapter.")
    alpha: float = Field(16, gt=0, description="An adapter's output is scaled by alpha / rank.")
    factors: Literal["b", "both"] = Field(
        "b",
        description="Train B over a frozen orthonormal A, so that averages and distances are "
        "those of the weights, or train both.",
    )
    targets: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="How the adapted layers' names end. If unset, attention's queries and values, "
        "or else the convolutions.",
    )
    size: int | None = Field(
        None, ge=8, le=2048, description="Images are resized to this side; the model's if unset."
    )

    @model_validator(mode="before")
    @classmethod
    def _revision_joins_id(cls, given: Any) -> Any:
        """`revision` cannot be a field: every method has one of its own."""
        if not isinstance(given, dict) or "revision" not in given:
            return given
        rest = {key: value for key, value in given.items() if key != "revision"}
        name = str(given.get("id", cls.model_fields["id"].default)).partition("@")[0]
        return rest if given["revision"] is None else rest | {"id": f"{name}@{given['revision']}"}

    @property
    def trains_whole(self) -> bool:
        return False

    @property
    def base_name(self) -> str:
        return self.id

    def check(self, info: TaskInfo) -> None:
        super().check(info)
        if info.kind == "next_word" and self.train == "head":
            raise InputError(
                "task.model.train=head trains a classifier's new output layer, and "
                f"{info.dataset} has no classes. Use lora or all."
            )

    def adapt(self, info: TaskInfo, timed: bool) -> TaskInfo:
        changes: dict[str, Any] = {"base": self.digest()}
        if self.train == "head":  # no two augmented images would share their features
            changes |= {"crop_padding": 0, "mirror": False, "cached_features": not timed}
        return info.model_copy(update=changes)

    def digest(self, info: TaskInfo | None = None) -> str:
        for package in self.packages:
            if importlib.util.find_spec(package) is None:
                raise InputError(
                    f"task.model: {self.name} needs {package}. Install it with: "
                    f"pip install 'fedsiege[{self.name}]'"
                )
        return info.base if info and info.base else bases.install(self.id)

    @abstractmethod
    def load(self, folder: Path, info: TaskInfo) -> Loaded: ...

    @abstractmethod
    def network(self, loaded: Loaded, folder: Path, info: TaskInfo) -> PretrainedNetwork: ...

    def build(self, info: TaskInfo) -> nn.Module:
        digest = self.digest(info)
        loaded = self.load(bases.folder_of(digest), info)
        network = self.network(loaded, bases.folder_of(digest), info)
        if self.train == "all":
            return network.train()
        body = network.body.requires_grad_(False)
        pretrained = {id(s.tensor) for s in slots(body) if s.name not in loaded.fresh}
        if self.train == "lora":
            layers = adapters.layers_to_adapt(body, self.targets)
            both = self.factors == "both"
            network.adapters = adapters.add_adapters(body, layers, self.rank, self.alpha, both)
        elif isinstance(network, Classifier):
            network.fixed = True
            if info.cached_features:
                subject = digest, self.name, self.revision, self.size, info.input_shape
                network.cache = FeatureCache(repr((*subject, info.mean, info.std, network.block)))
        mark_base(network, {slot.name for slot in slots(network) if id(slot.tensor) in pretrained})
        return network.train()

    def export(self, module: nn.Module, run: Path) -> None:
        if self.train == "all":
            return
        assert isinstance(module, PretrainedNetwork)
        network = copy_module(module)
        config = network.adapters
        if config is None:  # peft's layout needs an adapter, and a new one changes nothing
            first = adapters.layers_to_adapt(network.body, None)[:1]
            with seeded(0):
                config = adapters.add_adapters(network.body, first, 1, 1)
        name, _, revision = self.id.partition("@")
        config.base_model_name_or_path, config.revision = name, revision or None
        adapters.export(network, config, run / "adapter")
