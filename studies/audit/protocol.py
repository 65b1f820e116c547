"""What an audit may spend, and the seeds that it spends it on."""

from dataclasses import dataclass

from ...core.errors import InputError, suggest


@dataclass(frozen=True)
class Budget:
    """The same for every defense.

    Attributes:
        settings: Of a defense's options that tuning tries, its default among them.
        tuning_attacks: How many of the ensemble's members judge a setting, or None for all.
        starts: How many of the fixed starting points the search tries, or None for all.
        batches: Of candidates that the sampler draws, `BATCH` at a time.
        plugin_draws: Further draws for each plugin's method that declares ranges.
        rungs: For each step of the halving, how many candidates go on, and to how many seeds.
    """

    name: str
    settings: int
    tuning_seeds: int
    tuning_attacks: int | None
    starts: int | None
    batches: int
    plugin_draws: int
    rungs: tuple[tuple[int, int], ...]
    held_out_seeds: int


BATCH = 4
"""Fixed, so that what the sampler knows at each draw does not depend on `--jobs`."""

BUDGETS = {
    budget.name: budget
    for budget in (
        Budget("quick", 4, 1, 3, 6, 2, 3, ((4, 2), (2, 3)), 5),
        Budget("standard", 9, 2, None, None, 4, 6, ((9, 3), (3, 6)), 10),
    )
}


def budget_named(name: str) -> Budget:
    if name not in BUDGETS:
        raise InputError(f"--budget: unknown budget {name!r:.40}. {suggest(name, BUDGETS)}")
    return BUDGETS[name]


@dataclass(frozen=True)
class Seeds:
    """Three sets that share no seed, with each other or with an audit under another `seed`."""

    tuning: tuple[int, ...]
    search: tuple[int, ...]
    held_out: tuple[int, ...]

    @classmethod
    def of(cls, seed: int, budget: Budget) -> "Seeds":
        def block(first: int, count: int) -> tuple[int, ...]:
            return tuple(seed % 10**15 * 1000 + first + place for place in range(count))

        return cls(
            block(100, budget.tuning_seeds),
            block(200, budget.rungs[-1][1]),
            block(300, budget.held_out_seeds),
        )
