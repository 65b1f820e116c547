"""An audit as it was asked for: read, checked and given a directory."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ...core.errors import InputError
from ...defenses.registry import DEFENSES
from ...lab.config.identity import deciding_settings, digest
from ...lab.config.loading import differences, load_experiment
from ...lab.config.overrides import Overrides, parse_word
from ...lab.config.presets import DEFAULT_PRESET
from ...lab.records.stored import Row
from ..sweeps.format import label
from .candidates import ENSEMBLE_VERSION
from .directory import AuditDirectory
from .protocol import Budget, Seeds, budget_named
from .ranges import ranges_of
from .survey import as_given
from .threat import Stages, ThreatModel


@dataclass(frozen=True)
class AuditRequest:
    """`defenses` are by their names in audit.json."""

    name: str
    threat: ThreatModel
    defenses: dict[str, Stages]
    budget: Budget
    tunes: bool

    @classmethod
    def read(
        cls,
        source: str | None,
        overrides: Overrides,
        defenses: Sequence[str],
        goal: str | None,
        budget: str,
        tunes: bool,
    ) -> "AuditRequest":
        """With no `defenses`, the config's own is audited."""
        spent, config = budget_named(budget), load_experiment(source, overrides)
        asked = [*map(_stages, defenses)] or [[*map(as_given, config.defense)]]
        asked = [one for place, one in enumerate(asked) if one not in asked[:place]]
        plain = ["+".join(stage["name"] for stage in one) for one in asked]
        counts = Counter(plain)
        named: dict[str, Stages] = {
            name if counts[name] == 1 else label(one): one
            for name, one in zip(plain, asked, strict=True)
        }
        threat = ThreatModel.of(config, goal)
        return cls(Path(source or DEFAULT_PRESET).stem, threat, named, spent, tunes)

    @property
    def seeds(self) -> Seeds:
        return Seeds.of(self.threat.config.seed, self.budget)

    def about(self) -> Row:
        """For audit.json."""
        return {
            "goal": self.threat.goal,
            "threat_model": self.threat.words(),
            "budget": self.budget.name,
            "tuned": self.tunes,
            "ensemble_version": ENSEMBLE_VERSION,
            "scored_on": self.threat.config.task.score_on,
            "seed_sets": asdict(self.seeds),
        }

    def setting(self) -> Row:
        """All that decides a result but the defense. One directory holds one such setting."""
        ours = {"goal": self.threat.goal, "budget": self.budget.name, "tuning": self.tunes}
        tree = deciding_settings(self.threat.config) | {"defense": None, "evaluate_every": None}
        return dict(json.loads(json.dumps(ours | {"ensemble": ENSEMBLE_VERSION} | tree)))

    def directory(self, out: Path | None) -> AuditDirectory:
        setting = self.setting()
        found = AuditDirectory(out or Path("runs", f"audit-{self.name}-{digest(setting)[:6]}"))
        found.check_usable()
        for key, (old, new) in differences(found.setting() or setting, setting).items():
            raise InputError(
                f"{found.path} holds an audit with {key}={json.dumps(old):.80}, and this one has "
                f"{json.dumps(new):.80}. Their figures do not compare. Give --out a new directory."
            )
        return found


def _stages(word: str) -> list[Row]:
    """From `median`, `nnm+median`, or YAML as the key `defense` takes it."""
    given = parse_word(f"--defense={word}")[1]
    if isinstance(given, str):
        if "," in given:
            raise InputError(
                f"--defense {word:.60}: repeat --defense for each defense, or join the stages of "
                "one pipeline with +, as in nnm+median."
            )
        given = [name.strip() for name in given.split("+")]
    try:
        specs = given if isinstance(given, list) and given else [given]
        for spec in specs:
            ranges_of(type(DEFENSES.build(spec)))
    except InputError as error:
        raise InputError(f"--defense: {error}") from None
    return [{"name": spec} if isinstance(spec, str) else dict(spec) for spec in specs]
