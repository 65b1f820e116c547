"""A damaged file gives samples that a run can use, or an `InputError`. It never gives a crash."""

import random

import publishers as made
import pytest
from publishers import LAYOUTS, write

from fedsiege.core.errors import InputError
from fedsiege.tasks.files.store import Store
from fedsiege.tasks.registry import DATASETS
from fedsiege.tasks.sources._ardis import Ardis
from fedsiege.tasks.sources._southwest import Southwest

CASES = LAYOUTS | {
    "ardis": (Ardis(), made.ardis),
    "southwest": (Southwest(), made.southwest),
    "zip": ("mnist", lambda: {"a.zip": made.zipped(made.mnist())}),
    "tar": ("cifar100", lambda: {"a.tar.gz": made.tarred(made.cifar100())}),
}
del CASES["fashion_mnist"]
PIECES = [
    b'"',
    b",",
    b";",
    b"|",
    b"\n",
    b"\0",
    b"\xff",
    b"-1",
    b"1e999",
    b"nan",
    b"null",
    b"[]",
    b"{}",
]
PIECES += [b"9" * 30, b" ", b"/", b".", "٣".encode()]


def mutate(content, dice):
    """Half of the changes fall near either end, where headers and indexes are."""
    near = int(dice.expovariate(1 / 60)) % len(content)
    place = dice.choice([near, len(content) - 1 - near, *dice.choices(range(len(content)), k=2)])
    before, after = content[:place], content[place:]
    return dice.choice(
        [
            before,
            before + after[dice.randint(1, 40) :],
            before + dice.randbytes(1) + after[1:],
            before + dice.choice(PIECES) + after,
            before + dice.choice(PIECES) + after[dice.randint(1, 4) :],
            before + after[:50] + after,
        ]
    )


@pytest.mark.parametrize("rounds", [12, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CASES)
def test_damaged_files(case, rounds, tmp_path):
    dataset, files = CASES[case]
    source, files, dice = DATASETS.build(dataset), files(), random.Random(case)
    write(tmp_path, files)
    refusals = 0
    for _ in range(rounds):
        name = dice.choice(sorted(files))
        write(tmp_path, {name: mutate(files[name], dice)})
        try:
            with Store(tmp_path) as store:
                samples = source.parse(store)
        except InputError as error:
            assert len(str(error)) < 1000
            refusals += 1
        else:
            for part in (samples.train, samples.test):
                assert part.inputs.shape[1:] == samples.info.input_shape
                assert len(part.inputs) == len(part.targets)
                assert part.inputs.isfinite().all() and part.targets.isfinite().all()
                if samples.info.classes:
                    assert (part.targets < samples.info.classes).all()
        write(tmp_path, {name: files[name]})

    assert refusals
