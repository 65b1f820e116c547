"""Unequal devices: the `clients.profile` section, and the device that it gives each client."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError, model_validator

from ...core.errors import InputError, suggest
from ...core.options import Neutral, Options, explain
from ...core.seeds import numpy_generator
from ...federation.devices import Device
from ...federation.presence import Presence, Spells
from . import phones

UNCLASSED = "all"


class Traits(Options):
    slowdown: float = Field(
        1, ge=1, le=1e6, description="Seconds that the device takes for a second of CPU time here."
    )
    bandwidth: float | None = Field(
        None, ge=1e-3, description="Megabits a second, each way; unlimited if null."
    )
    delay: float = Field(0, ge=0, le=3600, description="Seconds added to each transfer.")
    dropout: float = Field(0, ge=0, lt=1, description="The chance of ignoring an invitation.")
    spread: float = Field(
        0,
        ge=0,
        le=3,
        description="Makes the traits medians: each client is slower or faster, in compute and "
        "in its link, by log-normal factors of this sigma.",
    )
    available: Annotated[float | None, Neutral(None)] = Field(
        None, ge=0.1, description="The mean seconds for which it stays; for ever if null."
    )
    absent: Annotated[float | None, Neutral(None)] = Field(
        None, ge=0.1, description="The mean seconds for which it is then away."
    )

    def check_spells(self) -> None:
        if (self.available is None) != (self.absent is None):
            raise ValueError("available and absent go together. Give both, or neither.")


class DeviceClass(Traits):
    share: float = Field(
        1, ge=0, description="Its weight among the classes. 0 keeps it for the attackers."
    )


@dataclass(frozen=True)
class Fleet:
    """Each client's device, and its comings and goings if anyone has some."""

    devices: list[Device]
    presence: Presence | None


class Profile(Traits):
    """A class, or a row of a CSV, takes the traits that it does not set from the profile."""

    name: Annotated[str | None, Neutral(None)] = Field(
        None,
        description="`phones`, whose medians are then `slowdown` (50) and `bandwidth` (6.1), or a "
        "CSV with a row for each device and a column for each trait.",
    )
    digest: Annotated[str | None, Neutral(None)] = Field(
        None, description="The CSV's SHA-256. It is filled in, so that no edit goes unnoticed."
    )
    churn: Annotated[float | None, Neutral(None)] = Field(
        None,
        ge=0,
        le=1e4,
        description="Divides the length of every spell: 60 for phones, and else 1, if null. With 0 "
        "nobody leaves.",
    )
    classes: dict[str, DeviceClass] = Field(
        default_factory=dict, description="Kinds of device by name, each with a `share`."
    )
    attackers: str | None = Field(
        None, description="The class of every attacker; drawn like anyone's if null."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if not (isinstance(given, dict) and isinstance(name := given.get("name"), str)):
            return given
        if name.strip().lower() == phones.NAME:
            return {"slowdown": phones.SLOWDOWN, **given, "name": phones.NAME}
        path = Path(name).expanduser().absolute()
        if given.get("digest"):
            return {**given, "name": str(path)}
        if not path.is_file():
            raise ValueError(f"'{name:.200}' is neither {phones.NAME} nor a CSV file of devices.")
        from .fleet_file import file_digest, read_fleet

        rows = [given, *read_fleet(path, list(Traits.model_fields)).values()]
        churn = 1 if any(row.get("absent") for row in rows) else 0
        return {"churn": churn, **given, "name": str(path), "digest": file_digest(path)}

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.name:
            self._check_named()
        elif self.classes and not any(kind.share for kind in self.classes.values()):
            raise ValueError("every class has a share of 0. Give one of them more.")
        if self.attackers is not None and self.attackers not in self.classes:
            raise ValueError(
                f"attackers names the class '{self.attackers}', which is not in classes. "
                f"{suggest(self.attackers, self.classes)}"
            )
        for name, kind in self.classes.items():
            self.classes[name] = DeviceClass(**self._common | kind.model_dump(exclude_unset=True))
        for traits in self.classes.values() if self.classes and not self.name else [self]:
            traits.check_spells()
        return self

    def _check_named(self) -> None:
        if others := self.classes.keys() - {self.attackers}:
            raise ValueError(
                f"{self.name} gives each client its device, so nobody would be in the class "
                f"'{min(others)}'. Remove it, or name it in attackers."
            )
        if self.name == phones.NAME and (self.spread or self.available or self.absent):
            raise ValueError(
                "phones have their own spread and spells. Remove spread, available and absent."
            )

    @property
    def has_absences(self) -> bool:
        spells = any(traits.absent for traits in (self, *self.classes.values()))
        return self.churn != 0 and (spells or self.name is not None)

    def fleet(self, population: int, attackers: Collection[int], seed: int) -> Fleet:
        """Shares are met to the nearest client before attackers move."""
        draw = numpy_generator(seed, "profile")
        if self.name == phones.NAME:
            clients = self._phones(population, draw)
        else:
            kinds = self._listed(population, draw) if self.name else self._classed(population, draw)
            clients = [(name, traits, _exponential(traits, self.churn)) for name, traits in kinds]
        if self.attackers is not None:
            theirs = self.classes[self.attackers]
            for client in attackers:
                clients[client] = self.attackers, theirs, _exponential(theirs, self.churn)
        luck = draw.standard_normal((population, 2)).tolist()
        devices = [_device(*one[:2], *z) for one, z in zip(clients, luck, strict=True)]
        spells = [one[2] for one in clients]
        return Fleet(devices, Presence(spells, seed) if any(spells) else None)

    def _rows(self) -> list[tuple[str, Traits]]:
        """The devices in the CSV."""
        from .fleet_file import file_digest, read_fleet

        assert self.name
        if file_digest(path := Path(self.name)) != self.digest:
            raise InputError(
                f"clients.profile: {path} has changed since this experiment was stored. Restore "
                "it, or give clients.profile the file again in a new run."
            )
        found, common = [], self._common
        for line, cells in read_fleet(path, list(Traits.model_fields)).items():
            name = cells.pop("name") or UNCLASSED
            try:
                if "slowdown" not in cells and self.slowdown == 1:
                    raise ValueError(
                        "slowdown is blank, which would make this the fastest device. Fill it in, "
                        "or give clients.profile.slowdown for such rows."
                    )
                traits = Traits(**common | cells)
                traits.check_spells()
            except ValueError as error:
                problem = explain(error) if isinstance(error, ValidationError) else error
                raise InputError(f"{path}, line {line}: {problem}") from None
            found.append((name, traits))
        if not found:
            raise InputError(f"{path} lists no device. Give it a row for each.")
        return found

    @property
    def _common(self) -> dict[str, Any]:
        return self.model_dump(include=set(Traits.model_fields))

    def _classed(self, population: int, draw: np.random.Generator) -> list[tuple[str, Traits]]:
        kinds: dict[str, Traits] = {**self.classes} or {UNCLASSED: self}
        shares = {name: kind.share for name, kind in self.classes.items()} or {UNCLASSED: 1}
        names: list[str] = []
        reached, total = 0.0, sum(shares.values())
        for name in sorted(shares):
            reached += shares[name] / total
            names += [name] * (round(reached * population) - len(names))
        return [(names[place], kinds[names[place]]) for place in draw.permutation(population)]

    def _listed(self, population: int, draw: np.random.Generator) -> list[tuple[str, Traits]]:
        """Client i has row i. If the counts differ, the rows are drawn, each about as often."""
        rows = self._rows()
        if len(rows) == population:
            return rows
        places = np.resize(draw.permutation(len(rows)), population)
        return [rows[place] for place in places.tolist()]

    def _phones(
        self, population: int, draw: np.random.Generator
    ) -> list[tuple[str, Traits, Spells | None]]:
        slowdowns = phones.COMPUTE_MS.draw(draw, population) * (self.slowdown / phones.MEDIAN_MS)
        links = phones.BANDWIDTH_MBIT.draw(draw, population)
        links *= (self.bandwidth or phones.MEDIAN_MBIT) / phones.MEDIAN_MBIT
        churn = phones.COMPRESSION if self.churn is None else self.churn
        spells = partial(phones.spells, churn) if churn else None
        median = Traits(**self._common)
        return [
            ("phone", median.model_copy(update={"slowdown": slowdown, "bandwidth": link}), spells)
            for slowdown, link in zip(slowdowns.tolist(), links.tolist(), strict=True)
        ]


def _exponential(traits: Traits, churn: float | None) -> Spells | None:
    if traits.available is None or traits.absent is None or churn == 0:
        return None
    means = np.divide([traits.available, traits.absent], churn or 1)

    def spells(random: np.random.Generator, count: int) -> NDArray[np.float64]:
        return random.exponential(means, (count, 2))

    return spells


def _device(name: str, traits: Traits, compute: float, link: float) -> Device:
    slower_link = math.exp(traits.spread * link)
    return Device(
        name=name,
        slowdown=max(1.0, traits.slowdown * math.exp(traits.spread * compute)),
        bandwidth=traits.bandwidth and traits.bandwidth / slower_link,
        delay=traits.delay * slower_link,
        dropout=traits.dropout,
    )
