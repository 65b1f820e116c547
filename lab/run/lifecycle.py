"""Opening a run's directory, finding where the run stands, and closing it again."""

import errno
import logging
from collections.abc import Callable
from pathlib import Path

import torch

from ...core import plugins
from ...core.devices import find_devices
from ...core.errors import InputError, RunError, Terminated
from ...core.packing import State
from ..config.experiment import Experiment
from ..config.releases import revisions
from ..records.directory import Records
from ..records.provenance import outdated
from ..records.stored import StoredRun
from . import warm_start
from .floors import starting_asr
from .parts import RunParts, build_parts
from .resuming import has_finished, open_run
from .weights import load_weights

log = logging.getLogger(__name__)


def carry_out(
    asked: Experiment, out: Path, resume: bool, engine: Callable[[Experiment, Records], None]
) -> StoredRun:
    """Have an engine run what is left of the experiment, while the directory is held."""
    find_devices(asked.device, "device")
    records = Records(out)
    try:
        experiment = open_run(records, asked, resume)
        if has_finished(out) and StoredRun(out).summary["rounds"] == experiment.rounds:
            log.info("the run in %s has finished already", out)
        else:
            engine(experiment, records)
        records.forget_key()
    except Terminated:
        raise
    except BaseException as error:
        records.discard_if_unused()
        if isinstance(error, OSError):
            raise write_failure(error, out) from None
        raise
    finally:
        records.close()
    return StoredRun(out)


def starting_point(experiment: Experiment, records: Records) -> tuple[RunParts, State]:
    """The experiment's parts, and the checkpointed or inherited state to go on from."""
    if records.checkpoint.exists():
        methods = records.manifest.get("plugin_methods", {})
        plugins.require(methods, experiment, holder="the stored run")
        parts = build_parts(experiment, records.manifest["data_seed"])
        if parts.data_digest() != records.manifest["data_digest"]:
            raise InputError(
                f"cannot resume {records.path}: the data is not what the run began with. "
                "Point task.path at the original, or start a new run."
            )
        state = records.checkpoint.load()
        # The first release kept no copy of its settings to check experiment.yaml against.
        if "experiment" not in records.manifest and state["defense"].keys() - parts.pipeline.stages:
            raise InputError(
                f"cannot resume {records.path}: it was trained under "
                f"{'+'.join(state['defense'])}, which is not what its experiment.yaml says. Undo "
                "the edit, or start a new run."
            )
        for method in outdated(StoredRun(records.path)):
            log.warning("the %s has changed since this run began, and the rest will differ", method)
        return parts, state
    earlier = warm_start.predecessor(experiment)
    data_seed = earlier.manifest["data_seed"] if earlier else experiment.seed
    parts = build_parts(experiment, data_seed)
    records.manifest |= {
        "data_seed": data_seed,
        "data_digest": parts.data_digest(),
        "revisions": revisions(experiment.tree()),
    }
    if earlier:
        records.manifest["init_digest"] = earlier.digest()
    elif experiment.init:
        load_weights(Path(experiment.init), parts.model)
    state = warm_start.inherit(earlier, parts) if earlier else {}
    if experiment.init:
        records.manifest["starting_asr"] = starting_asr(parts, state)
    return parts, state


def describe(parts: RunParts, records: Records) -> None:
    """Store the values in force, and what its parts came to."""
    experiment, model, device = parts.experiment, parts.model, parts.model.device
    records.manifest.setdefault("attack_as_given", experiment.attack.model_dump(mode="json"))
    records.describe(
        experiment.model_copy(update={"attack": parts.attack.config_in_force()}),
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        parameters=model.layout.trainable,
        samples=[len(share) for share in parts.shares],
        attackers=parts.attackers,
        oracles=parts.oracles,
        uses_trigger=parts.attack.trigger is not None,
        knowledge=parts.attack.knowledge,
        warnings=parts.warnings(),
        **({"base": parts.data.info.base} if parts.data.info.base else {}),
        **plugins.record(experiment),
    )


def write_failure(error: OSError, out: Path) -> RunError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return RunError(
        f"cannot write {error.filename or out}: {error.strerror}. The last checkpoint is whole. "
        f"{'Free some space' if full else 'Put that right'}, then continue with --resume."
    )
