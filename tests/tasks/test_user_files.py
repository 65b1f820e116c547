"""The user's files as other programs lay them out: parts, sites, times and missing values."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from publishers import METERS, picture, read, write

from fedsiege.core.errors import InputError
from fedsiege.studies.data.rule_check import check_rule
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.registry import DATASETS


def log(layout="%Y-%m-%d %H:%M", rows=range(60), header="when,load", start="2022-12-31", unit="h"):
    times = pd.date_range(start, periods=max(rows) + 1, freq=unit)
    return "\n".join([header, *(f"{times[n].strftime(layout)},{n}.5" for n in rows), ""])


def loads(folder, text, **options):
    write(folder, {"site.csv": text})
    series = DATASETS.build(METERS | options).series(folder / "site.csv")
    return (series.sites["site"][:, 0] - 0.5).tolist()


@pytest.mark.parametrize(
    ("header", "layout", "given"),
    [
        ("year,month,day,hour", "%Y,%-m,%-d,%-H", None),
        ("Hr,Day,Month,Year", "%H.0,%d,%B,%Y", None),
        ("year,month,day,time", "%Y,%m,%d,%H:%M", None),
        ("when,hour,minute", "%d.%m.%Y,%-H,%-M", None),
        ("tag,stunde", "%Y-%m-%d,%-H", None),
        ("a,b,c,d", "%Y,%-m,%-d,%-H", "%Y %m %d %H"),
        ("year,doy,hour", "%y,%-j,%-H", "%y %j %H"),
        ("day,hour", "%d/%m/%Y,%-H", "%d/%m/%Y %H:%M"),
    ],
)
@pytest.mark.parametrize("midnight", ["0", "24"])
def test_a_time_in_several_columns(tmp_path, header, layout, given, midnight):
    text = log(layout, header=f"{header},load")
    if midnight == "24":
        text = text.replace("2023,1,1,0,", "2022,12,31,24,")

    assert loads(tmp_path, text, time=header.split(","), time_format=given) == list(range(60))


@pytest.mark.parametrize(
    ("header", "layout", "start", "unit"),
    [
        ("when", "%b-%y", "2005-01-01", "MS"),
        ("when", "%y-%b", "2005-01-01", "MS"),
        ("when", "%b %y", "1966-01-01", "MS"),
        ("when", "%b %d %H:%M:%S", "2005-01-01", "h"),
        ("when", "%d/%m/%Y %H:%M", "2024-02-01", "h"),
        ("a,b,c,d", "%Y,%m,%d,%H", "2024-02-01", "h"),
        ("day,month,year", "%d,%m,%y", "2024-02-01", "D"),
    ],
)
def test_an_ambiguous_time_is_refused_with_advice_that_works_in_a_shell(
    tmp_path, header, layout, start, unit
):
    write(tmp_path, {"a.csv": log(layout, header=f"{header},load", start=start, unit=unit)})
    arguments = "always[0,2](load < 3)", str(tmp_path / "a.csv")

    with pytest.raises(InputError) as refusal:
        check_rule(*arguments, [f"time=[{header}]"], None, None)
    advice = shlex.split(re.search(r"task\.dataset\.\w+='.*'", str(refusal.value))[0])
    found = check_rule(*arguments, [f"time=[{header}]", *advice], None, None)

    assert (found["traces"], found["share"], found["notes"]) == (1, 1, [])


@pytest.mark.parametrize(
    ("header", "layout"), [("when", "%b-%Y"), ("when", "%Y-%m"), ("year,month", "%Y,%b")]
)
def test_months_with_their_whole_year_need_no_format(tmp_path, header, layout):
    text = log(layout, header=f"{header},load", unit="MS")

    assert loads(tmp_path, text, time=header.split(",")) == list(range(60))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"when","load"', '"{}","{}",{}'),
        ('"when" "load"', '"row {}" "{}" {}'),
        ("when\tload", "{}\t{}\t{}"),
        ('"","when","load"', '"{}","{}",{}'),
    ],
)
def test_row_names_as_r_writes_them(tmp_path, header, row):
    rows = [row.format(7 + n, *line.split(",")) for n, line in enumerate(log().splitlines()[1:])]

    assert loads(tmp_path, "\n".join([header, *rows])) == list(range(60))


def test_bare_decimal_commas_are_not_taken_for_row_names(tmp_path):
    with pytest.raises(InputError, match="3 cells on line 2"):
        loads(tmp_path, "when,load\n" + "".join(f"{n},{n},5\n" for n in range(20)))


def test_a_code_for_missing_values_is_a_gap_however_it_is_written(tmp_path):
    text = log().replace(",2.5", ",-200").replace(",4.5", ",-200.00").replace(",6.5", ",err?")

    found = loads(tmp_path, text.replace(",7.5", ",-2000"), missing=[-200, "ERR?"])

    assert np.flatnonzero(np.isnan(found)).tolist() == [2, 4, 6] and found[7] == -2000.5


@pytest.mark.parametrize("blank", ["", "NA", "null", "<NA>", "N/A"])
def test_a_missing_word_is_no_class_and_no_category(tmp_path, blank):
    write(tmp_path, {"a.csv": "x,y\n" + f"red,+\nblue,-\n{blank},none\nred,{blank}\n" * 5})

    data = read({"name": "csv", "targets": "y"}, tmp_path)

    assert data.info.class_names == ("+", "-", "none") and len(data.train) + len(data.test) == 15
    assert data.info.feature_names == ("x=blue", "x=red") and blank in data.notes[0]


def test_categories_keeps_na_as_a_class(tmp_path):
    write(tmp_path, {"a.csv": "x,2020\n" + "1,NA\n3,EU\n" * 5})

    assert read({"name": "csv", "categories": 2020}, tmp_path).info.class_names == ("EU", "NA")


@pytest.mark.parametrize("number", ["{row}", "{step}", "14{row:02}", "{shuffled}.0"])
def test_a_row_counter_in_a_series_is_not_forecast(tmp_path, number):
    rows = [
        number.format(row=n, step=n // 2 + 1, shuffled=n * 7 % 80) + f",{'ab'[n % 2]},{n % 7}"
        for n in range(80)
    ]
    write(tmp_path, {"a.csv": "\n".join(["No,site,load", *rows])})

    data = read({"name": "csv", "client": "site", "window": 3}, tmp_path)

    assert data.info.feature_names == ("load",) and "'No'" in data.notes[0]


def forecast_rows(data, shard):
    scaling = data.info.scalings[0]
    values = shard.targets[shard.groups == 0] * scaling.scale[0] + scaling.offset[0]
    return (values - 0.5).round().unique().tolist()


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("DelhiClimateTrain", "DelhiClimateTest"),
        ("datatraining", "datatest2"),
        ("heattrain", "heattest"),
        ("north", "north_test"),
        ("Training Set/north", "valid/north"),
        ("train", "dev"),
    ],
)
@pytest.mark.parametrize("time", ["when", None])
def test_a_series_tests_on_its_test_file(tmp_path, train, test, time):
    files = {f"{train}.csv": log(rows=range(43)), f"{test}.csv": log(rows=range(43, 60))}

    data = read(METERS | {"time": time, "ignore": None if time else "when"}, write(tmp_path, files))

    assert len(data.info.group_names) == 1
    assert forecast_rows(data, data.train) == list(range(3, 39))
    assert forecast_rows(data, data.root) == list(range(39, 43))
    assert forecast_rows(data, data.test) == list(range(43 if time else 46, 60))


def test_rows_that_a_test_file_repeats_do_not_train(tmp_path):
    files = {"train.csv": log(), "test.csv": log(rows=range(10, 20))}

    data = read(METERS, write(tmp_path, files))

    assert forecast_rows(data, data.test) == list(range(10, 20))
    assert forecast_rows(data, data.train)[:8] == [3, 4, 5, 6, 7, 8, 9, 23]


def test_a_test_series_of_no_site_is_refused(tmp_path):
    with pytest.raises(InputError, match="test.csv is named as a test file"):
        read(METERS, write(tmp_path, dict.fromkeys(["a.csv", "b.csv", "test.csv"], log())))


@pytest.mark.parametrize(
    ("names", "trained", "tested", "partition"),
    [
        ("train val test", [0], [2], "dirichlet"),
        ("train validation", [0], [1], "dirichlet"),
        ("a b test", [0, 1], [2], "natural"),
        ("a/train a/test b/train b/test", [0, 2], [1, 3], "natural"),
        ("train/val_gardena train/b test/b", [0, 1], [2], "natural"),
        ("dev1 dev2 latest", [0, 1, 2], [0, 1, 2], "natural"),
        ("test", [0], [0], "dirichlet"),
    ],
)
def test_only_training_files_of_a_table_are_clients(tmp_path, names, trained, tested, partition):
    texts = ("x,y\n" + f"{n},a\n{n},b\n" * 20 for n in range(9))
    write(tmp_path, {f"{name}.csv": text for name, text in zip(names.split(), texts, strict=False)})

    data = read("csv", tmp_path)

    assert [part.inputs.unique().tolist() for part in (data.train, data.test)] == [trained, tested]
    assert TaskConfig(dataset="csv", path=str(tmp_path)).partition.name == partition


def album(folder, *patterns, classes=("cat", "dog")):
    """Five pictures of each class for each pattern. A picture's shade is its pattern's place."""
    files = {
        f"{pattern.format(name)}/{n}.png": picture(np.full((4, 4), shade, np.uint8))
        for shade, pattern in enumerate(patterns)
        for name in classes
        for n in range(5)
    }
    return write(folder, files)


@pytest.mark.parametrize(
    ("patterns", "sites", "tested"),
    [
        (["training_set/{}", "test_set/{}"], "", [1]),
        (["Train Images/{}", "Validation/{}", "TestData/{}"], "", [2]),
        (["seg_train/seg_train/{}", "seg_test/seg_test/{}"], "", [1]),
        (["train/{}/images", "val/{}/images"], "", [1]),
        (["{}/train", "{}/test"], "", [1]),
        (["{}", "{0}/more_{0}s"], "", [0, 1]),
        (["a/{}", "b/{}"], "ab", [0, 1]),
        (["a/images/{}", "b/images/{}"], "ab", [0, 1]),
        (["a/{}", "b/{}", "test/{}"], "ab", [2]),
        (["a/{}", "b/{}", "a_test/{}"], "ab", [2]),
        (["a/train/{}", "b/train/{}", "a/test/{}"], "ab", [2]),
        (["train/a/{}", "train/b/{}", "test/{}"], "ab", [2]),
        (["a_train/{}", "b_train/{}", "b_test/{}"], "ab", [2]),
    ],
    ids=str,
)
def test_folders_of_pictures(tmp_path, patterns, sites, tested):
    data = read("images", album(tmp_path, *patterns))
    partition = TaskConfig(dataset="images", path=str(tmp_path)).partition.name

    assert (data.info.class_names, data.info.group_names) == (("cat", "dog"), tuple(sites))
    assert data.test.inputs.unique().tolist() == tested
    assert partition == ("natural" if sites else "dirichlet")
    if sites:
        assert data.train.groups.tolist() == data.train.inputs[:, 0, 0, 0].tolist()


@pytest.mark.parametrize("patterns", [["{}"], ["train/{}", "test/{}"]])
def test_a_class_may_be_called_train(tmp_path, patterns):
    classes = ("bus", "test_tube", "train")

    assert read("images", album(tmp_path, *patterns, classes=classes)).info.class_names == classes


def test_folders_that_can_be_read_two_ways_are_refused_until_the_layout_is_given(tmp_path):
    album(tmp_path, "{0}/{0}_1", "{0}/{0}_2")

    with pytest.raises(InputError, match="task.dataset.layout=class if"):
        read("images", tmp_path)
    assert read({"name": "images", "layout": "class"}, tmp_path).info.class_names == ("cat", "dog")
    assert len(read({"name": "images", "layout": "class/site"}, tmp_path).info.group_names) == 4


def test_a_folder_beside_train_and_test_is_no_site(tmp_path):
    with pytest.raises(InputError, match="is under 'unsorted', which lies beside 'train'"):
        read("images", album(tmp_path, "train/{}", "test/{}", "unsorted/{}"))
