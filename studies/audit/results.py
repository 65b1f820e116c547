"""A finished audit, as `fedsiege.load` and `fedsiege.audit` return it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...lab.records.stored import Row
from .directory import AuditDirectory

if TYPE_CHECKING:
    import pandas as pd


def worst_case(entry: Row, metric: str) -> float:
    """The winner's held-out damage, or a stock attack's where that is greater.

    So a defense does not rank better for the search's having chosen the weaker of two attacks.
    """
    stock = entry["ensemble"][metric] if "ensemble_better" in entry["flags"] else None
    return float(stock or (1.0 if entry[metric] is None else entry[metric]))


class AuditResults:
    """Attributes:
    summary: All of audit.json.
    defenses: Its entry for each defense, by name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.summary: Row = AuditDirectory(path).results()
        self.defenses: dict[str, Row] = self.summary["defenses"]

    @property
    def metric(self) -> str:
        """`net_asr`, or `damage` in an untargeted audit."""
        return "damage" if self.summary.get("goal") == "untargeted" else "net_asr"

    def table(self) -> "pd.DataFrame":
        """A row for each defense. Rank by `worst`. `attack` is the path of the winning config."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def records(self) -> list[Row]:
        named = ("accuracy", "clean_accuracy", "mse", "clean_mse", "price", "attack_name")
        return [
            {
                "defense": name,
                "worst": worst_case(entry, self.metric),
                self.metric: entry[self.metric],
                **dict(zip(("low", "high"), entry["interval"], strict=True)),
                "seeds": entry["seeds"],
                **{key: entry[key] for key in named if key in entry},
                "flags": entry["flags"],
                "attack": str(self.path / entry["attack"]),
            }
            for name, entry in self.defenses.items()
        ]

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """The log of tuning and the search, on validation data."""
        import pandas as pd

        return pd.DataFrame(AuditDirectory(self.path).log())

    def __repr__(self) -> str:
        return f"<audit of {', '.join(self.defenses)} in {self.path}>"
