"""A pretrained model of the transformers library: a text or image classifier, or a causal one."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import nn

from ...core.errors import InputError
from ...core.seeds import seeded
from ...core.task import TaskInfo
from ..base import Tokenizer
from ..pretrained import bases
from ..pretrained.networks import (
    Generator,
    ImageClassifier,
    Loaded,
    Pixels,
    PretrainedNetwork,
    TextClassifier,
)
from ..pretrained.tokenizer import HubTokenizer
from ..registry import model
from ._pretrained import Pretrained

_BICUBIC = 3


@model("huggingface")
class HuggingFace(Pretrained):
    """A pretrained model from transformers, for texts, instructions or images."""

    modalities = ("text", "image")
    packages = ("transformers", "peft")

    id: str = Field(
        "distilbert/distilbert-base-uncased",
        min_length=1,
        description="A folder, or a name on the hub, as `ID` or `ID@REVISION`.",
    )

    def tokenizer(self, info: TaskInfo | None = None) -> Tokenizer | None:
        folder = bases.folder_of(self.digest(info))
        return (
            None if (folder / "preprocessor_config.json").exists() else _tokenizer(folder, self.id)
        )

    def load(self, folder: Path, info: TaskInfo) -> Loaded:
        kind, options = "CausalLM", dict[str, Any]()
        if info.kind == "classification":
            kind = "ImageClassification" if info.modality == "image" else "SequenceClassification"
            options = {"num_labels": info.classes, "ignore_mismatched_sizes": True}
        # What the weights lack is the same in every run, so that runs can share features.
        with _quietly(self.id) as transformers, seeded(0, "fresh"):
            body, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
                folder,
                use_safetensors=True,
                trust_remote_code=False,
                dtype="float32",
                output_loading_info=True,
                **options,
            )
        fresh = sorted({*report["missing_keys"], *(key[0] for key in report["mismatched_keys"])})
        inside = f"{body.base_model_prefix}."
        lacked = [name for name in fresh if not options or name.startswith(inside)]
        if lacked := [name for name in lacked if ".pooler." not in name]:
            raise InputError(
                f"task.model.id: the weights of {self.id} lack '{lacked[0]}', which a model for "
                f"{kind} needs. Choose another id."
            )
        if info.modality == "text":
            self._fit_text(body, info)
        linear = [name for name, part in body.named_modules() if isinstance(part, nn.Linear)]
        if info.kind == "next_word":
            linear = [n for n in linear if body.get_submodule(n) is body.get_output_embeddings()]
        if not linear:
            raise InputError(
                f"task.model.id: {self.id} has no linear output layer. Choose another."
            )
        return Loaded(body, linear[-1], fresh)

    def network(self, loaded: Loaded, folder: Path, info: TaskInfo) -> PretrainedNetwork:
        if info.kind == "next_word":
            return Generator(loaded, info)
        if info.modality == "text":
            return TextClassifier(loaded, info)
        given = json.loads((folder / "preprocessor_config.json").read_text())
        side = given.get("crop_size") or given["size"]
        side = side if isinstance(side, int) else max(filter(None, side.values()))
        usual = given.get("do_normalize", True)
        mean, std = (given["image_mean"], given["image_std"]) if usual else ([0.0] * 3, [1.0] * 3)
        how = "bicubic" if given.get("resample") == _BICUBIC else "bilinear"
        return ImageClassifier(loaded, info, Pixels(self.size or side, mean, std, how))

    def _fit_text(self, body: Any, info: TaskInfo) -> None:
        config = body.config
        if info.kind == "next_word" and not _is_causal(body):
            raise InputError(
                f"task.model.id: {self.id} reads a text in both directions, so it would see the "
                "reply that it is to predict. Choose a causal model, such as distilbert/distilgpt2."
            )
        if info.input_shape[0] > getattr(config, "max_position_embeddings", info.input_shape[0]):
            raise InputError(
                f"task.dataset.length is {info.input_shape[0]}, and {self.id} takes at most "
                f"{config.max_position_embeddings} tokens. Lower it."
            )
        config.use_cache = False
        if getattr(config, "pad_token_id", None) is None:
            end = config.eos_token_id
            config.pad_token_id = end[0] if isinstance(end, list) else end or 0


def _is_causal(body: Any) -> bool:
    with torch.no_grad():
        one, other = body(input_ids=torch.tensor([[1, 2], [1, 3]])).logits[:, 0]
    return torch.allclose(one, other, atol=1e-3)


@cache
def _tokenizer(folder: Path, name: str) -> HubTokenizer:
    if not any(
        file.name.startswith(("tokenizer.", "vocab.")) or file.suffix == ".model"
        for file in folder.iterdir()
    ):
        raise InputError(
            f"task.model.id: {name} has no tokenizer for texts, and no preprocessor_config.json "
            "for images. Save one beside the weights."
        )
    with _quietly(name) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    tokenizer.model_max_length = 10**9  # rows are cut later, and it would warn
    return HubTokenizer(tokenizer, config.get_text_config().vocab_size)


@contextmanager
def _quietly(name: str) -> Iterator[Any]:
    """The library, without its reports of a new head, and with its refusals as one line."""
    import transformers
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, KeyError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"task.model.id: transformers cannot load {name} for this task ({cause:.200}). Remote "
            "code is never run. Choose another id."
        ) from None
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
