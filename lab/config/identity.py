"""What tells one experiment's results from another's."""

import hashlib
import json
from collections.abc import Collection
from typing import Any

from .experiment import Experiment
from .overrides import apply
from .releases import Tree, neutral_values, without_neutral
from .roles import incidental

_FIRST_TIMEOUT = 1800


def deciding_settings(experiment: Experiment, counted: Collection[str] = ()) -> Tree:
    """The tree with null for each key that changes no result, unless that key is `counted`.

    A key at its neutral value is left out, so that a new key renames no stored run.
    """
    ignored = incidental(experiment.timed) - set(counted)
    # Stored digests were made with no timeout in them, and must stay right for its first default.
    if experiment.admission.timeout == _FIRST_TIMEOUT and "admission.timeout" not in counted:
        ignored.add("admission.timeout")
    return without_neutral(apply(experiment.tree(), {k: _blank(experiment, k) for k in ignored}))


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _blank(experiment: Experiment, key: str) -> Any:
    *sections, name = key.split(".")
    holder: Any = experiment
    for section in sections:
        holder = getattr(holder, section)
    kind: type = type(holder)
    return neutral_values(kind).get(name)
