import pytest
import torch

from fedsiege.core.errors import InputError

CIFAR, FEMNIST, TINY, DIGITS = (3, 32, 32), (1, 28, 28), (3, 64, 64), (1, 8, 8)


def painted(stamp, shape):
    """The cells that turn white on a black image, in every channel."""
    image = stamp(torch.zeros(1, *shape))[0]
    assert set(image.unique().tolist()) == {0, 1} and (image == image[0]).all()
    return {tuple(cell) for cell in image[0].nonzero().tolist()}


def box(rows, columns):
    return {(row, column) for row in rows for column in columns}


def cells(parts, trigger, shape):
    return painted(parts(data=parts.noise(shape, count=40), trigger=trigger).stamp(), shape)


def shares(parts, trigger, shape, attackers):
    rig = parts(data=parts.noise(shape, count=40), trigger=trigger, attackers=attackers)
    stamps = (rig.trigger.training_stamp(rig.turn(client), {}) for client in range(attackers))
    return [painted(stamp, shape) for stamp in stamps]


@pytest.mark.parametrize(
    "shape, first, last", [(CIFAR, 25, 29), (FEMNIST, 22, 25), (TINY, 52, 61), (DIGITS, 6, 7)]
)
def test_static_is_a_square_and_pixel_its_last_cell(parts, shape, first, last):
    side = range(first, last + 1)

    assert cells(parts, "static", shape) == box(side, side)
    assert cells(parts, "pixel", shape) == {(last, last)}


@pytest.mark.parametrize(
    "shape, corner, inside",
    [
        (CIFAR, 25, [(1, 3), (2, 2), (3, 1), (3, 3), (4, 0), (4, 4)]),
        (FEMNIST, 22, [(0, 3), (1, 2), (2, 1), (2, 2), (3, 0), (3, 3)]),
        (TINY, 52, [(i, 9 - i) for i in range(10)] + [(i, i) for i in range(5, 10)]),
    ],
)
def test_badnets_has_backfeds_shapes(parts, shape, corner, inside):
    assert cells(parts, "badnets", shape) == {(corner + y, corner + x) for y, x in inside}


@pytest.mark.parametrize(
    "shape, strips, columns",
    [
        (CIFAR, [[1], [3], [5], [7], [9]], range(1, 6)),
        (FEMNIST, [[1], [3], [5], [7]], range(1, 5)),
        (TINY, [[1, 2], [4, 5], [7, 8], [10, 11], [13, 14]], range(1, 11)),
        (DIGITS, [[0], [2]], range(2)),
    ],
)
def test_dba_deals_out_strips_and_is_tested_with_all(parts, shape, strips, columns):
    expected = [box(rows, columns) for rows in strips]
    whole = set().union(*expected)

    assert shares(parts, "dba", shape, len(strips) + 1) == [*expected, expected[0]]
    assert shares(parts, "centralized", shape, 2) == [whole, whole]
    assert all(cells(parts, name, shape) == whole for name in ("dba", "centralized", "fcba"))


def test_dbas_other_layouts(parts):
    adjacent = shares(parts, {"name": "dba", "layout": "adjacent"}, CIFAR, 5)
    authors = cells(parts, {"name": "dba", "layout": "authors"}, CIFAR)

    assert adjacent == [box([row], range(1, 6)) for row in range(1, 6)]
    assert authors == box([0, 4], [*range(6), *range(9, 15)])


def test_dbas_grid_is_as_wide_as_the_root_of_the_attackers(parts):
    four = shares(parts, {"name": "dba", "layout": "grid"}, FEMNIST, 4)
    row = cells(parts, {"name": "dba", "layout": "grid", "across": 18}, FEMNIST)

    assert four == [box([top], range(left, left + 4)) for top in (0, 3) for left in (0, 6)]
    assert row == box([0], [column for column in range(22) if column % 6 < 4])


def test_a_dba_share_does_not_depend_on_who_else_is_invited(parts):
    rig = parts(trigger="dba")

    assert torch.equal(rig.play([1])[1].delta, rig.play([0, 1, 2])[1].delta)


def test_fcba_gives_fourteen_masks_by_size_and_then_in_order(parts):
    masks = shares(parts, "fcba", FEMNIST, 15)
    rows = ["".join(map(str, sorted({row for row, _ in mask}))) for mask in masks]

    assert " ".join(rows) == "1 3 5 7 13 15 17 35 37 57 135 137 157 357 1"


@pytest.mark.parametrize("shape", [(1, 3, 3), (1, 5, 17), (3, 9, 6), (2, 96, 96)])
@pytest.mark.parametrize("name", ["static", "pixel", "badnets", "dba", "fcba", "cerp", "a3fl"])
def test_only_the_mask_changes_at_any_image_size(parts, name, shape):
    rig = parts(
        data=parts.noise(shape, count=4), trigger=name, model={"name": "mlp", "hidden": [2]}
    )
    clean = rig.task.raw(rig.data.test).inputs
    mask = rig.stamp()(torch.zeros(1, *shape))[0] > 0

    assert mask.any()
    assert torch.equal(rig.stamp()(clean)[:, ~mask], clean[:, ~mask])


def test_blended_is_four_fifths_image_and_one_fifth_noise(parts):
    stamp = parts(data=parts.noise(CIFAR, count=40), trigger="blended").stamp()
    noise = stamp(torch.zeros(1, *CIFAR)) / 0.2

    assert noise.mean() == pytest.approx(0.5, abs=0.02) and noise.std() > 0.27
    torch.testing.assert_close(stamp(torch.full((1, *CIFAR), 0.5)), 0.4 + 0.2 * noise)


def test_edge_case_trains_on_one_pool_without_repeats_and_tests_on_another(parts):
    rig = parts(trigger={"name": "edge_case", "samples": 30})
    pool = {
        k: set(map(tuple, v.flatten(1).tolist())) for k, v in rig.setting.assets["pool"].items()
    }
    turn = rig.turn()
    drawn = rig.trigger.training_stamp(turn, {})(torch.zeros(30, *DIGITS))

    assert set(map(tuple, drawn.flatten(1).tolist())) == pool["train"]
    assert len(pool["train"]) == len(pool["test"]) == 30 and not pool["train"] & pool["test"]
    assert turn.details["pool"] == "crossed_sevens"


def test_edge_case_asr_is_the_share_of_the_held_out_pool(parts):
    rig, seen = parts(trigger={"name": "edge_case", "samples": 30}), []

    def a_third_are_ones(inputs):
        seen.append(inputs)
        return torch.arange(len(inputs)) % 3

    assert rig.measure(a_third_are_ones)["asr"] == pytest.approx(1 / 3)
    assert torch.equal(torch.cat(seen), rig.setting.assets["pool"]["test"])


@pytest.mark.parametrize(
    "dataset, trigger, target",
    [("cifar10", "edge_case", 9), ("femnist", "edge_case", 1), ("cifar10", "static", 2)],
)
def test_published_targets(parts, dataset, trigger, target):
    rig = parts(data=parts.noise(DIGITS, dataset=dataset), trigger=trigger)

    assert rig.trigger.goal(rig.setting).target == target


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"trigger": {"name": "static", "size": 9}}, "does not fit in 8 x 8"),
        ({"trigger": {"name": "dba", "layout": "authors"}}, "need 5 x 15 pixels"),
        (
            {"trigger": {"name": "dba", "layout": "grid", "strips": 4, "across": 3}},
            "need 4 x 10 pixels",
        ),
        ({"trigger": {"name": "fcba", "strips": 1}}, "cannot split one strip"),
        (
            {"trigger": {"name": "edge_case", "samples": 2}, "labels": "all2all"},
            "belong to no class",
        ),
    ],
)
def test_refusals(parts, settings, message):
    with pytest.raises(InputError, match=message):
        parts(**settings)


def test_edge_case_asks_for_a_pool_where_none_is_published(parts):
    with pytest.raises(InputError, match="no edge-case pool is published for tiny_imagenet"):
        parts(data=parts.noise(DIGITS, dataset="tiny_imagenet"), trigger="edge_case")
