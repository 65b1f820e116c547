"""An audit small enough for a test. Pass `small_budget` as a command's `setup`."""

SMALL = (
    "quickstart",
    "task.model={name: mlp, hidden: [16]}",
    "clients={population: 10, per_round: 5}",
    "training={epochs: 1, lr: 0.2, batch_size: 64}",
    "attack.fraction=0.2",
    "attack.start=1",
    "rounds=2",
)


def small_budget():
    from fedsiege.studies.audit.protocol import BUDGETS, Budget

    for name in BUDGETS:
        BUDGETS[name] = Budget(name, 2, 1, 1, 1, 1, 1, ((2, 2),), 2)
