"""How well a language model gives the true replies to instructions."""

import math

from torch import nn
from torch.nn import functional

from ..core.task import IGNORED, Shard, Task
from .objectives import METRIC_PREFIX

_LOGITS_AT_ONCE = 2**25


def reply_metrics(task: Task, module: nn.Module, shard: Shard) -> dict[str, float]:
    """Perplexity over all the replies' tokens, and the share that greedy decoding gets exactly."""
    size = max(1, _LOGITS_AT_ONCE // (task.info.input_shape[0] * task.info.classes))
    loss, tokens, exact = 0.0, 0, 0
    for start in range(0, len(shard), size):
        inputs, targets = task.raw(shard[start : start + size])
        outputs = task.outputs(module, inputs)
        targets = targets.to(outputs.device)
        scored = targets != IGNORED
        logits, wanted = outputs[scored], targets[scored]
        loss += float(functional.cross_entropy(logits, wanted, reduction="sum"))
        tokens += len(wanted)
        missed = scored.nonzero()[logits.argmax(dim=1) != wanted, 0]
        exact += len(targets) - len(missed.unique())
    return {
        f"{METRIC_PREFIX}perplexity": math.exp(min(loss / max(tokens, 1), 700)),
        f"{METRIC_PREFIX}exact_match": exact / len(shard),
    }
