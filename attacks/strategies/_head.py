"""What the strategies that work on a classifier's output layer need."""

from ...core.errors import InputError
from ...core.layout import Layout
from ...core.seeds import seeded
from ..setting import AttackSetting


def require_head(strategy: str, setting: AttackSetting) -> Layout:
    """The model's layout, if the model is a classifier with a linear output layer and more."""
    info = setting.info
    if info.kind != "classification":
        raise InputError(
            f"attack.strategy: {strategy} needs one class for each sample, and {info.dataset} is a "
            f"{info.kind.replace('_', '-')} task. Choose another strategy, such as baseline."
        )
    with seeded(0):
        layout = Layout.of(setting.task.build_model())
    if not layout.head or len(layout.head) == len(layout.parameters):
        raise InputError(
            f"attack.strategy: {strategy} needs trainable layers that feed a linear output layer, "
            "which this model lacks. Choose a deeper task.model, or another strategy."
        )
    return layout
