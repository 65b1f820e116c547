"""LoRA (Hu et al., ICLR 2022) with a frozen A whose rows are orthonormal, and its export.

A layer computes (W + s B A) x. Only B trains, as in FFA-LoRA (Sun et al., ICLR 2024), so the mean
of the clients' B is the mean of their changes to W. As A is orthonormal, every norm, distance and
cosine between updates of B is that between the changes to W, up to s. With `both`, A
starts as peft's does and trains too, as in FedIT (Zhang et al., ICASSP 2024).
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from ...core.errors import InputError, suggest
from ...core.files import replace_file
from .networks import Classifier, PretrainedNetwork

_ATTENTION = {
    "query",
    "value",
    "q_lin",
    "v_lin",
    "q_proj",
    "v_proj",
    "c_attn",
    "qkv",
    "query_key_value",
}


def layers_to_adapt(body: nn.Module, targets: Sequence[str] | None) -> list[str]:
    """Those whose names end as given, or attention's queries and values, or else convolutions."""
    able = {name: part for name, part in body.named_modules() if _can_adapt(part)}
    if targets is None:
        attention = [name for name in able if name.rpartition(".")[2] in _ATTENTION]
        return (
            attention or [n for n, part in able.items() if isinstance(part, nn.Conv2d)] or [*able]
        )
    for target in targets:
        if not any(_ends(name, target) for name in able):
            known = sorted({name.rpartition(".")[2] for name in able})
            raise InputError(
                f"task.model.targets: no linear or convolutional layer is named {target!r:.60}. "
                f"{suggest(target, known)}"
            )
    return [name for name in able if any(_ends(name, target) for target in targets)]


def add_adapters(
    body: nn.Module, layers: Sequence[str], rank: int, alpha: float, both: bool = False
) -> Any:
    """Give each layer an adapter, and return peft's configuration of them."""
    import peft

    turned = any(type(body.get_submodule(name)).__name__ == "Conv1D" for name in layers)
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=alpha,  # type: ignore[arg-type]  # it only divides this by the rank
        target_modules=list(layers),
        fan_in_fan_out=turned,
    )
    peft.inject_adapter_in_model(config, body)
    for name, weight in body.named_parameters():
        if ".lora_A." in name and not both:
            if rank > weight[0].numel():
                raise InputError(
                    f"task.model.rank is {rank}, and {name.partition('.lora_A')[0]} has only "
                    f"{weight[0].numel()} inputs. Lower it, or name other targets."
                )
            nn.init.orthogonal_(weight.requires_grad_(False))
    return config


def export(network: PretrainedNetwork, config: Any, folder: Path) -> None:
    """Write the adapters as peft does, with the head and other layers that the base lacks."""
    body = network.body
    state = {name.replace(".default.", "."): value for name, value in body.state_dict().items()}
    whole = {name.rpartition(".")[0] for name in network.fresh}
    if isinstance(network, Classifier):
        whole.add(network.place)
        state |= {f"{network.place}.{key}": v for key, v in network.head.state_dict().items()}
    config.modules_to_save = sorted(whole) or None
    # peft takes every layer whose name ends as one of these does.
    kept = {
        f"base_model.model.{name}": value.cpu().contiguous()
        for name, value in state.items()
        if ".lora_" in name or name.rpartition(".")[0].endswith(tuple(whole))
    }
    folder.mkdir(exist_ok=True)
    config.save_pretrained(str(folder))
    replace_file(folder / "adapter_model.safetensors", safetensors.torch.save(kept))


def _can_adapt(part: nn.Module) -> bool:
    if isinstance(part, nn.Conv2d):
        return part.groups == 1
    return isinstance(part, nn.Linear) or type(part).__name__ == "Conv1D"


def _ends(name: str, target: str) -> bool:
    return f".{name}".endswith(f".{target}")
