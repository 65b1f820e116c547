"""The check for NaN and infinity in updates and models."""

import numpy as np
import torch
from torch import Tensor

_SMALL = 1 << 18


def is_finite(values: Tensor) -> bool:
    """In one pass, and with no mask unless it is small enough to cost less than waking threads."""
    if values.is_cpu and values.dtype == torch.float32 and values.numel() <= _SMALL:
        return bool(np.isfinite(values.detach().numpy()).all())
    return not values.numel() or bool(torch.stack(torch.aminmax(values)).isfinite().all())
