"""A pretrained image classifier of the timm library."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import Field

from ...core.errors import InputError
from ...core.task import TaskInfo
from ..pretrained.networks import ImageClassifier, Loaded, Pixels, PretrainedNetwork
from ..registry import model
from ._pretrained import Pretrained


@model("timm")
class Timm(Pretrained):
    """A pretrained image classifier from timm."""

    modalities = ("image",)
    packages = ("timm", "peft")

    id: str = Field(
        "timm/resnet18.a1_in1k",
        min_length=1,
        description="A folder, or a name on the hub, as `ID` or `ID@REVISION`.",
    )

    def load(self, folder: Path, info: TaskInfo) -> Loaded:
        import timm

        config = _config(folder)
        if not timm.is_model(str(config.get("architecture"))):
            raise InputError(
                f"task.model.id: {self.id} is not a model that timm knows. Choose one such as "
                "timm/resnet18.a1_in1k, or set task.model.name=huggingface."
            )
        options = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
        body: Any = timm.create_model(
            config["architecture"], **options | config.get("model_args", {})
        )
        # `assign` keeps the tensors as mappings of the file.
        body.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"), assign=True)
        if not body.num_classes:
            body.reset_classifier(info.classes)
        heads = (name for name, part in body.named_modules() if part is body.get_classifier())
        return Loaded(body, next(heads, ""))

    def network(self, loaded: Loaded, folder: Path, info: TaskInfo) -> PretrainedNetwork:
        body: Any = loaded.body
        given = body.pretrained_cfg | _config(folder).get("pretrained_cfg", {})
        side = self.size or given["input_size"][-1]
        pixels = Pixels(side, given["mean"], given["std"], given["interpolation"])
        return ImageClassifier(loaded, info, pixels)


def _config(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "config.json").read_text()))
