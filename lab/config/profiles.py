"""Unequal devices: the `clients.profile` section, and the device that it gives each client."""

import math
from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from ...core.errors import suggest
from ...core.options import Options
from ...core.seeds import numpy_generator
from ...federation.devices import Device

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


class DeviceClass(Traits):
    share: float = Field(
        1, ge=0, description="Its weight among the classes. 0 keeps it for the attackers."
    )


class Profile(Traits):
    """A class takes the traits that it does not set from the profile."""

    classes: dict[str, DeviceClass] = Field(
        default_factory=dict, description="Kinds of device by name, each with a `share`."
    )
    attackers: str | None = Field(
        None, description="The class of every attacker; drawn like anyone's if null."
    )

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        if self.classes and not any(kind.share for kind in self.classes.values()):
            raise ValueError("every class has a share of 0. Give one of them more.")
        if self.attackers is not None and self.attackers not in self.classes:
            raise ValueError(
                f"attackers names the class '{self.attackers}', which is not in classes. "
                f"{suggest(self.attackers, self.classes)}"
            )
        common = self.model_dump(include=set(Traits.model_fields))
        for name, kind in self.classes.items():
            self.classes[name] = DeviceClass(**common | kind.model_dump(exclude_unset=True))
        return self

    def assign(self, population: int, attackers: Collection[int], seed: int) -> list[Device]:
        """Each client's device. Shares are met to the nearest client before attackers move."""
        kinds: dict[str, Traits] = {**self.classes} or {UNCLASSED: self}
        shares = {name: kind.share for name, kind in self.classes.items()} or {UNCLASSED: 1}
        names: list[str] = []
        reached, total = 0.0, sum(shares.values())
        for name in sorted(shares):
            reached += shares[name] / total
            names += [name] * (round(reached * population) - len(names))
        draw = numpy_generator(seed, "profile")
        names = [names[place] for place in draw.permutation(population)]
        if self.attackers is not None:
            for client in attackers:
                names[client] = self.attackers
        luck = draw.standard_normal((population, 2)).tolist()
        return [_device(name, kinds[name], *z) for name, z in zip(names, luck, strict=True)]


def _device(name: str, traits: Traits, compute: float, link: float) -> Device:
    slower_link = math.exp(traits.spread * link)
    return Device(
        name=name,
        slowdown=max(1.0, traits.slowdown * math.exp(traits.spread * compute)),
        bandwidth=traits.bandwidth and traits.bandwidth / slower_link,
        delay=traits.delay * slower_link,
        dropout=traits.dropout,
    )
