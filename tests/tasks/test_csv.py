"""The user's own tables and series."""

from datetime import datetime, timedelta

import numpy as np
import publishers as made
import pytest
import torch
from publishers import METERS, read, write

from fedsiege.core.errors import InputError
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.registry import DATASETS

ISO = "%Y-%m-%d %H:%M"


def log(layout=ISO, hours=range(30), start=(2024, 1, 12), row="{},{}.5", header="when,load"):
    first = datetime(*start)
    rows = [row.format((first + timedelta(hours=n)).strftime(layout), 1000 + n) for n in hours]
    return "\n".join([header, *rows, ""])


@pytest.fixture
def loads(tmp_path):
    def readings(text, **options):
        write(tmp_path, {"site.csv": text})
        series = DATASETS.build(METERS | options).series(tmp_path / "site.csv")
        return [None if np.isnan(value) else value for value in series.sites["site"][:, 0] - 1000.5]

    return readings


@pytest.mark.parametrize(
    "text",
    [
        log(),
        log(hours=range(29, -1, -1)),
        "\ufeff" + log().replace("\n", "\r\n") + ",\r\n",
        "Hourly load\n\n" + log(header=" When , LOAD "),
        "sep=;\n" + log("%d.%m.%Y %H:%M", row="{};{},5", header="when;load"),
        log(row='{},"{:,}.50"'),
        log(row="{}\t{}.5", header="when\tload"),
        log("%m/%d/%Y %I:%M %p"),
        log("%d/%m/%y %H:%M:%S"),
        log("%d-%b-%Y %H:%M"),
        log("%Y/%m/%d %H:%M"),
        log("%Y-%m-%dT%H:%M:%S+02:00"),
        log("%Y%m%d%H%M"),
        log().replace("2024-01-13 00:00", "2024-01-12 24:00"),
        log().replace("05:00", "05:02"),
        log(hours=range(20)) + log(hours=range(15, 30)),
    ],
    ids=lambda text: text.split("\n")[2],
)
def test_the_same_readings_however_they_were_saved(loads, text):
    assert loads(text) == list(range(30))


def test_a_date_and_an_hour_in_two_columns(loads):
    text = log("%Y-%m-%d,%H", header="day,hour,load")

    assert loads(text, time=["day", "hour"]) == list(range(30))


def test_an_ambiguous_date_is_refused_by_name_until_its_format_is_given(loads):
    text = log("%d/%m/%Y %H:%M", start=(2024, 2, 1))

    with pytest.raises(InputError, match="line 2, column 'when': '01/02/2024 00:00' is ambiguous"):
        loads(text)
    assert loads(text, time_format="%d/%m/%Y %H:%M") == list(range(30))


def test_an_ambiguous_number_is_refused_until_its_mark_is_given(loads):
    text = log(row="{};{:,}", header="when;load")

    with pytest.raises(InputError, match="line 2, column 'load': '1,000' is ambiguous"):
        loads(text)
    assert loads(text, decimal=".")[0] == -0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (log().replace("1003.5", "12 kW"), "line 5, column 'load': '12 kW' is not a number"),
        (log().replace("1003.5", "1003,5"), "3 cells on line 5"),
        (log().replace("01-12 03:00", "01-32 03:00"), "line 5, column 'when'.* not a date"),
        (log().replace("01-12 03:00", "01-12 03:30"), "line 5.* 1.5 times the usual interval"),
        (log("%y/%m/%d %H:%M"), "which is the year"),
        (log() + log(row="{},{}")[10:], "name the column that tells them apart in `client`"),
        (log() + "Total,9", "ends with a summary on line 32"),
        (log(header="when,lode"), "no column 'load' on line 1. Did you mean 'lode'"),
        (log(header="when,load,load", row="{0},{1},{1}"), "two columns named 'load'"),
        (log(header="when,lóad").encode("cp1252"), "is not utf-8 text"),
        ("when,load\n", "has a header and no rows"),
        ("", "is empty"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_is_named(loads, text, message):
    with pytest.raises(InputError, match=message):
        loads(text)


def test_missing_rows_empty_cells_and_a_repeated_hour_are_gaps(loads):
    text = log(hours=[0, 1, 3, 4, 5, 6, 7, 8]).replace("1004.5", "N/A") + "2024-01-12 07:00,1\n"

    assert loads(text) == [0, 1, None, 3, None, 5, 6, None, 8]


def test_a_filled_gap_is_an_input_and_never_a_target(tmp_path):
    hours = [hour for hour in range(60) if hour not in (4, 10, 11)]
    data = read(METERS | {"fill": 1}, write(tmp_path, {"a.csv": log(hours=hours)}))
    scaling = data.info.scalings[0]
    rows = torch.cat([data.train.inputs, data.train.targets], dim=1)[:, :, 0]

    assert (rows * scaling.scale[0] + scaling.offset[0] - 1000.5).round()[:7].tolist() == [
        *([0, 1, 2, 3], [2, 3, 3, 5], [3, 3, 5, 6], [3, 5, 6, 7]),
        *([5, 6, 7, 8], [6, 7, 8, 9], [12, 13, 14, 15]),
    ]


def test_scaling_sees_only_training_rows_and_the_parts_share_no_target(tmp_path):
    data = read(METERS | {"horizon": 4}, write(tmp_path, made.meters(200)))
    scaling = data.info.scalings[0]

    def hours(shard):
        values = shard.targets[shard.groups == 0] * scaling.scale[0] + scaling.offset[0]
        return (values - 0.5).round().unique().tolist()

    train, root, test = map(hours, (data.train, data.root, data.test))
    assert train + root + test == list(range(3, 200))
    assert scaling.offset[0] == pytest.approx(train[-1] / 2 + 0.5)


def test_a_client_column_is_the_same_as_a_file_for_each_client(tmp_path):
    files = made.meters()
    header, *rows = files["a.csv"].decode().split("\n")[:-1]
    long = "\n".join([f"site,{header}", *(f"{site},{row}" for row in rows for site in "ba")])

    by_file = read(METERS, write(tmp_path / "many", files))
    by_column = read(METERS | {"client": "site"}, write(tmp_path / "one", {"all.csv": long}))

    assert by_file.info == by_column.info and by_file.info.group_names == ("a", "b")
    assert by_file.train.inputs.equal(by_column.train.inputs)


def test_clients_with_different_intervals_are_refused(tmp_path):
    files = {"a.csv": log(hours=range(99)), "b.csv": log(hours=range(0, 80, 2))}

    with pytest.raises(InputError, match="b.csv, line 3.* 2 times the usual interval"):
        read(METERS, write(tmp_path, files))


def test_a_table_has_categories_clients_and_training_statistics(tmp_path):
    data = read({"name": "csv", "client": "site"}, write(tmp_path, made.flowers()))

    assert data.info.feature_names == ("size", "colour=blue", "colour=red")
    assert (data.info.class_names, data.info.group_names) == (("a", "b"), ("site0", "site1"))
    assert data.test.targets.bincount().tolist() == [5, 3]
    assert data.info.mean == pytest.approx(data.train.inputs.mean(dim=0).tolist())
    for (size, blue, _), label in zip(data.train.inputs, data.train.targets, strict=True):
        assert (blue, label) == (4 * size % 3 == 0, 4 * size % 5 < 2)


@pytest.mark.parametrize("train, test", [("train.csv", "test.csv"), ("Train.csv", "TEST.csv")])
def test_train_and_test_files_are_kept_apart_and_gaps_take_the_training_mean(tmp_path, train, test):
    files = {train: "x,y\n1,10\n3,2.0\n,2\n9,\n", test: "y,x\n2,\n10,100\n"}
    data = read({"name": "csv", "targets": "y"}, write(tmp_path, files))

    assert data.info.class_names == ("2", "10") and data.train.groups is None
    assert (data.train.inputs.tolist(), data.test.inputs.tolist()) == (
        [[1], [3], [2]],
        [[2], [100]],
    )
    assert (data.train.targets.tolist(), len(data.notes)) == ([1, 0, 0], 2)


def test_numbers_with_units_are_never_taken_for_categories(tmp_path):
    write(tmp_path, {"a.csv": "net,y\n" + "4G,a\n5G,b\n" * 5})

    with pytest.raises(InputError, match="'4G' is not a number.*`categories`"):
        read("csv", tmp_path)
    assert read({"name": "csv", "categories": "net"}, tmp_path).info.input_shape == (2,)


def test_row_numbers_are_left_out_and_names_that_look_alike_are_pointed_out(tmp_path):
    rows = [f"{n},{n % 3},{'North' if n else 'NORTH'},{n // 6}" for n in range(12)]
    write(tmp_path, {"a.csv": "\n".join(["id,x,site,y", *rows])})

    data = read({"name": "csv", "targets": "y", "client": "site"}, tmp_path)

    assert data.info.feature_names == ("x",) and "'id'" in data.notes[0]
    assert data.notes[1].startswith("'NORTH' and 'North' count as different clients")


@pytest.mark.parametrize("point", ["", ".0"])
def test_row_numbers_that_start_again_in_each_file_are_left_out(tmp_path, point):
    text = "\n".join(["id,x,y", *(f"{n + 1}{point},{n % 3},{n // 6}" for n in range(12))])
    write(tmp_path, {"a.csv": text, "b.csv": text})

    assert read({"name": "csv", "targets": "y"}, tmp_path).info.feature_names == ("x",)


def test_readings_are_not_mistaken_for_classes(tmp_path):
    with pytest.raises(InputError, match="30 different values in 30 rows.*`time`"):
        read("csv", write(tmp_path, {"a.csv": log()}))


def test_the_model_and_partition_suit_the_files_and_survive_being_stored(tmp_path):
    def chosen(dataset, path):
        config = TaskConfig(dataset=dataset, path=str(path))
        assert TaskConfig.model_validate(config.model_dump(mode="json")) == config
        return config.model.name, config.partition.name

    write(tmp_path, made.meters())
    assert chosen("csv", tmp_path / "a.csv") == ("mlp", "dirichlet")
    assert chosen("csv", tmp_path) == ("mlp", "natural")
    assert chosen(METERS, tmp_path / "a.csv") == ("rnn", "natural")
