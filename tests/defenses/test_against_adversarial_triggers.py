import pytest
import torch
from torch import nn

from fedsiege.core.model import Model
from fedsiege.core.recipe import Recipe
from fedsiege.core.task import Batch, Shard, TaskInfo
from fedsiege.core.training import Loop
from fedsiege.core.work import Work
from fedsiege.defenses.context import Context, DefenseSetting
from fedsiege.defenses.inference.purification import PatchFilter, Purification
from fedsiege.defenses.local.adversarial_training import AdversarialTraining
from fedsiege.tasks.registry import MODELS
from fedsiege.tasks.task import build_task

INFO = TaskInfo(
    dataset="four pixels", kind="classification", modality="image", input_shape=(1, 2, 2), classes=2
)
TASK = build_task(INFO, MODELS.build("mlp"))


def images(*rows):
    return torch.tensor(rows, dtype=torch.float32).view(-1, 1, 2, 2)


def scoring(*weights):
    """A model whose logit for class 1, less that for class 0, is a weighted sum of the pixels."""
    model = Model(nn.Sequential(nn.Flatten(), nn.BatchNorm1d(4), nn.Linear(4, 2, bias=False)))
    with torch.no_grad():
        model.module[2].weight.copy_(torch.tensor([[0.0] * 4, weights]))
    return model


def test_adversarial_examples_reach_the_worst_corner_and_keep_their_labels():
    model, clean = scoring(1, -1, 1, -1), images(*[[0.5, 0.5, 0.95, 0.05]] * 3)
    batch, start = Batch(clean.clone(), torch.tensor([0, 1, 0])), model.vector.clone()
    work = Work(TASK, model, start, Shard(*batch), Recipe())
    hook = AdversarialTraining(epsilon=0.1, share=0.5).client_hook(work)

    found = hook.batch(Loop(work, model, work.recipe), batch)

    expected = images([0.6, 0.4, 1, 0], [0.4, 0.6, 0.85, 0.15], [0.5, 0.5, 0.95, 0.05])
    torch.testing.assert_close(found.inputs, expected)
    assert found.targets.tolist() == [0, 1, 0] and torch.equal(batch.inputs, clean)
    assert torch.equal(model.vector, start) and model.module.training


def test_a_direction_passes_by_its_share_of_the_variance():
    clean = images([0.1, 0.5, 0, 0], [0.9, 0.5, 0, 0])  # the first pixel's variance is 0.16

    found = PatchFilter(clean, patch=8, sigma=0.2)(images([1, 0, 1, 1]))

    torch.testing.assert_close(found, images([0.5 + 0.5 * 0.16 / 0.2, 0.5, 0, 0]))


def test_a_pixel_is_the_mean_over_its_patches():
    clean = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 2, 3)  # flat patches alone
    spot = torch.tensor([[0.8, 0, 0], [0, 0, 0]]).view(1, 1, 2, 3)

    found = PatchFilter(clean, patch=2, sigma=1e-3)(spot)

    assert found.flatten().tolist() == pytest.approx([0.2, 0.1, 0] * 2, abs=1e-5)


def test_a_trigger_where_clean_images_never_vary_no_longer_decides():
    model = scoring(-1, 0, 0, 50)
    root = Shard(images([0.2, 0, 0, 0], [0.8, 0, 0, 0]), torch.zeros(2, dtype=torch.int64))
    setting = DefenseSetting(model.layout, 1, 1, task=TASK, model=model.clone(), root=root)
    triggered = images([0.5, 0, 0, 1])

    predict = Purification().predictor(model.vector, Context(setting, model.vector))

    assert TASK.predict(model.module, triggered).item() == 1 and predict(triggered).item() == 0
