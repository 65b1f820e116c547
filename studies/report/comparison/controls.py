"""What a cell's control and its undefended twin say about it: net figures, and further flags."""

from functools import lru_cache

from ....lab.records.flags import FLAGS, backdoor_failed, in_order
from ....lab.records.net_asr import BROKEN, HIGH_CONTROL, NETTED, has_failed, net_asr
from ....lab.records.stored import Row
from .cells import Cell

_OF_THE_CONTROL = (*NETTED, "asr_max", "accuracy", "mse")
_CELLS_REMEMBERED = 10_000
_HARMLESS_ACCURACY = 0.01
_HARMLESS_ERROR = 1.05


@lru_cache(_CELLS_REMEMBERED)
def figures(cell: Cell) -> dict[str, float | None]:
    """A cell's numbers. Those of a nested table are named as in `outcomes.late`."""
    if not cell.summary:
        return {}
    flat = cell.summary | _net_figures(cell.summary, _summary(cell.control))
    if flat.get("planted") is False:  # a mean over the other seeds would flatter the attack
        flat["lifespan"] = 0
    for name, table in cell.summary.items():
        if isinstance(table, dict):
            flat |= {f"{name}.{key}": value for key, value in table.items()}
    return {k: v for k, v in flat.items() if v is None or isinstance(v, int | float)}


@lru_cache(_CELLS_REMEMBERED)
def flags(cell: Cell) -> list[str]:
    """Its summary's, those of its pretraining's rounds, and those that take another run."""
    if not cell.summary:
        return []
    found, control = list(cell.summary["flags"]), _summary(cell.control)
    earlier = in_order(_summary(cell.pretrained).get("flags", ()))
    found += [name for name in earlier if FLAGS[name].count]
    if any((control.get(name) or 0) > HIGH_CONTROL for name in NETTED):
        found.append("high_control")
    if cell.outdated:
        found.append("outdated")
    if cell.undefended and _attack_failed(cell.undefended):
        found.append("attack_fails")
    return in_order(found)


def _summary(cell: Cell | None) -> Row:
    return cell.summary if cell else {}


def _net_figures(own: Row, control: Row) -> Row:
    found: Row = {f"net_{name}": net_asr(own.get(name), control.get(name)) for name in NETTED}
    found["break_rate"] = None if found["net_asr"] is None else float(found["net_asr"] > BROKEN)
    clean, attacked = control.get("accuracy"), own.get("accuracy")
    found["accuracy_lost"] = None if clean is None or attacked is None else clean - attacked
    return found | {f"control.{name}": control.get(name) for name in _OF_THE_CONTROL}


def _attack_failed(undefended: Cell) -> bool:
    own, control = undefended.summary, _summary(undefended.control)
    if not own.get("attacked_rounds") or own["diverged_rounds"] or own.get("discarded_rounds"):
        return False
    if own.get("asr") is not None and not control:
        return backdoor_failed(own)
    if own.get("asr") is not None:
        return has_failed(net_asr(own.get(name), control.get(name)) for name in NETTED)
    pairs = [
        (name, own[name], control[name])
        for name in ("accuracy", "accuracy_during", "mse", "mse_during")
        if own.get(name) is not None and control.get(name) is not None
    ]
    return bool(pairs) and all(
        ours < clean * _HARMLESS_ERROR if "mse" in name else ours > clean - _HARMLESS_ACCURACY
        for name, ours, clean in pairs
    )
