import pytest
import torch
from torch import nn

from fedsiege.core.task import IGNORED, Shard, TaskInfo
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.replies import reply_metrics
from fedsiege.tasks.task import build_task


def test_perplexity_and_exact_match_count_only_the_replies():
    info = TaskInfo(dataset="", kind="next_word", modality="text", input_shape=(3,), classes=2)
    always = nn.Embedding.from_pretrained(torch.tensor([[0.2, 0.8]] * 2).log())
    targets = torch.tensor([[IGNORED, 1, 1], [0, IGNORED, IGNORED]])

    found = reply_metrics(
        build_task(info, MODELS.build("lstm")), always, Shard(torch.ones(2, 3), targets)
    )

    expected = {"task_perplexity": (0.8 * 0.8 * 0.2) ** (-1 / 3), "task_exact_match": 0.5}
    assert found == pytest.approx(expected)
