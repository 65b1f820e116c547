"""Each publisher's layout, on files whose contents are known."""

import json
import pickle

import numpy as np
import publishers as made
import pytest
import torch
from publishers import LAYOUTS, noise, picture, read, write

from fedsiege.core.errors import InputError
from fedsiege.core.task import IGNORED
from fedsiege.lab.config.loading import load_experiment
from fedsiege.tasks.formats.words import _MOST_TOKENS
from fedsiege.tasks.prepare import load_pool
from fedsiege.tasks.registry import DATASETS


def same(one, other):
    pairs = [(one.train, other.train), (one.test, other.test)]
    return all(a.inputs.equal(b.inputs) and a.targets.equal(b.targets) for a, b in pairs)


def spelled(data, tokens):
    return " ".join(data.info.vocabulary[token] for token in tokens if token > 0)


def test_every_dataset_that_reads_files_has_a_layout_here():
    covered = {DATASETS.build(dataset).name for dataset, _ in LAYOUTS.values()}
    built_in = {n for n in DATASETS.names() if DATASETS.get(n).__module__.startswith("fedsiege.")}

    assert built_in - covered == {"digits", "synthetic_digits", "synthetic_traffic"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_a_zip_and_a_tar_give_the_same(layout, tmp_path):
    dataset, files = LAYOUTS[layout]
    write(tmp_path, {"a.zip": made.zipped(files()), "a.tar.gz": made.tarred(files())})
    loose = read(dataset, write(tmp_path / "loose", files()))

    assert same(loose, read(dataset, tmp_path / "a.zip"))
    assert same(loose, read(dataset, tmp_path / "a.tar.gz"))


def test_idx_and_parquet_hold_the_same_digits(tmp_path):
    data = read("mnist", write(tmp_path / "idx", made.mnist()))

    assert data.train.inputs[:, 0].numpy().tolist() == noise(12, 28, 28).tolist()
    assert data.test.targets.tolist() == [*range(10), 0, 1]
    assert same(data, read("mnist", write(tmp_path / "hub", made.mnist_parquet())))


def test_emnist_is_turned_upright_and_its_letters_count_from_zero(tmp_path):
    data = read("emnist", write(tmp_path, made.emnist()))

    assert data.train.inputs[0, 0].tolist() == noise(12, 28, 28)[0].T.tolist()
    assert (data.train.targets[0], data.info.classes) == (0, 26)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_cifar_pickles_give_what_the_binary_files_do(protocol, tmp_path):
    binary = read("cifar10", write(tmp_path / "bin", made.cifar10()))

    assert binary.train.targets.tolist() == [0, 9, 1, 9, 2, 9, 3, 9, 4, 9]
    assert same(binary, read("cifar10", write(tmp_path / "py", made.cifar10_pickles(protocol))))


def test_a_pickle_is_never_run(tmp_path):
    class Hostile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    files = dict.fromkeys(made.cifar10_pickles(), pickle.dumps(Hostile()))

    with pytest.raises(InputError, match="data_batch_1 is not a pickled array"):
        read("cifar10", write(tmp_path / "py", files))
    assert not (tmp_path / "ran").exists()


def test_cifar100_takes_the_fine_label(tmp_path):
    assert read("cifar100", write(tmp_path, made.cifar100())).train.targets[0] == 92


def test_another_datasets_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="28 x 28 pixels, and this dataset's are 32 x 32"):
        read("cifar10", write(tmp_path / "hub", made.mnist_parquet()))
    with pytest.raises(InputError, match="the label 10, which mnist does not"):
        read("mnist", write(tmp_path / "idx", made.mnist(first=1)))


def test_femnist_is_white_on_black(tmp_path):
    data = read("femnist", write(tmp_path, made.femnist()))

    assert data.train.inputs[0].sum() == data.train.inputs[0, 0, 2, 5] == 204
    assert data.train.groups.tolist() == [0, 0, 0, 1, 1, 1]


def test_tiny_imagenet_numbers_its_classes_in_order_and_tests_on_validation(tmp_path):
    data = read("tiny_imagenet", write(tmp_path, made.tiny_imagenet()))

    assert data.info.class_names == ("n02", "n09", "n11")
    assert data.test.targets.tolist() == [1, 0, 0, 1]
    assert data.test.inputs[:, :, 0, 0].tolist() == [[40 * number] * 3 for number in range(4)]


def test_tweets_are_latin_1_and_only_training_words_are_known(tmp_path):
    data = read("sentiment140", write(tmp_path, made.sentiment140()))

    assert [spelled(data, row) for row in data.train.inputs[:2]] == [
        "sad sad café",
        "so glad i'm up !",
    ]
    assert [spelled(data, row) for row in data.test.inputs] == ["glad <unk>", "<unk>"]
    assert data.test.targets.tolist() == [1, 0]
    assert "3d" in data.info.vocabulary
    assert len(read({"name": "sentiment140", "neutral": "negative"}, tmp_path).test) == 3


def test_tweets_in_parquet_and_in_leaf_match_the_csv(tmp_path):
    hub, leaf = {}, {}
    for part, tweets in (("train", made.TWEETS), ("test", made.TEST_TWEETS)):
        moods, users, texts = zip(*tweets, strict=True)
        hub[f"{part}.parquet"] = made.table(text=texts, user=users, sentiment=moods)
        rows = [(["1", "", "", u, text, part], m // 4) for m, u, text in tweets if m != 2]
        leaf[f"{part}/all.json"] = made.leaf({"all": tuple(zip(*rows, strict=True))})
    data = read("sentiment140", write(tmp_path / "csv", made.sentiment140()))

    assert same(data, read("sentiment140", write(tmp_path / "hub", hub)))
    assert same(data, read("sentiment140", write(tmp_path / "leaf", leaf)))


def test_reddit_joins_an_owners_comments_and_targets_the_next_token(tmp_path):
    data = read({"name": "reddit", "length": 6}, write(tmp_path, made.reddit()))
    inputs, targets = data.train.inputs, data.train.targets

    assert [spelled(data, row) for row in inputs] == [
        "<bos> a cat sat <eos> <bos>",
        "a dog",
        "<bos> a cat",
    ]
    assert spelled(data, targets[0]) == "a cat sat <eos> <bos> a"
    assert targets[1].tolist()[1:] == [data.info.vocabulary.index("<eos>")] + [IGNORED] * 4
    assert spelled(data, data.test.inputs[0]) == "<bos> a <unk>"
    by_topic = read({"name": "reddit", "by": "subreddit"}, tmp_path)
    assert spelled(by_topic, by_topic.train.inputs[0]) == "<bos> a cat sat <eos> <bos> a cat"


def test_reddit_keeps_the_first_tokens_of_each_owner(tmp_path):
    rows = made.table(author=["ann", "bo", "ann", "ann"], body=["a b", "c", "d e f", "g"])
    write(tmp_path, {"train.parquet": rows, "test.parquet": rows})

    data = read({"name": "reddit", "tokens_per_owner": 6}, tmp_path)

    assert [spelled(data, row) for row in data.train.targets] == ["a b <eos> <bos> d", "c <eos>"]


def test_the_reddit_preset_fits_the_limit_however_much_its_authors_wrote():
    experiment = load_experiment("backfed-reddit")

    assert experiment.population * experiment.task.dataset.tokens_per_owner <= _MOST_TOKENS


def test_reddit_reads_a_file_for_each_author_as_it_does_parquet(tmp_path):
    texts = ['"Quoted" start', "Two\nlines"] * 5
    lines = "\n".join(json.dumps(text) if "\n" in text else text for text in texts)
    data = read("reddit", write(tmp_path / "raw", {"shard_by_author/ann": lines}))
    hub = {"comments.parquet": made.table(author=["ann"] * 10, body=texts)}

    assert {"quoted", "start", "two", "lines"} <= set(data.info.vocabulary)
    assert same(data, read("reddit", write(tmp_path / "hub", hub)))


@pytest.mark.parametrize("layout", ["fixed", "pipes", "lower", "capital"])
def test_each_fhwa_layout_gives_the_counts_and_the_gaps(layout, tmp_path):
    files = made.tmas(layout, days=[1, 2, 9], missing=[(2, 5)])
    expected = np.array([[100.0 * day + hour for hour in range(24)] for day in (1, 2, np.nan, 9)])
    expected[1, 5] = np.nan

    sites = DATASETS.build("fhwa").series(write(tmp_path, files)).sites

    assert list(sites) == ["09-00A001-1-0"]
    np.testing.assert_array_equal(sites["09-00A001-1-0"][:, 0], expected.ravel())


def test_no_fhwa_sample_spans_a_missing_day_or_hour(tmp_path):
    days = [day for day in range(1, 32) if day != 8]
    data = read("fhwa", write(tmp_path, made.tmas(days=days, missing=[(16, 3)])))
    scaling = data.info.scalings[0]
    firsts = torch.cat([part.inputs[:, 0, 0] for part in (data.train, data.root, data.test)])

    found = ((firsts * scaling.scale[0] + scaling.offset[0]) / 100).round().tolist()
    assert found == [1, 2, 9, 10, *range(17, 27)]


def test_fhwa_lines_whose_columns_have_shifted_are_refused(tmp_path):
    lines = next(iter(made.tmas().values())).split()
    flag_first = b"\n".join(line[:20] + line[-1:] + line[20:-1] for line in lines)

    with pytest.raises(InputError, match="line 1 has 140 characters"):
        read("fhwa", write(tmp_path, {"CT.vol": b"\n".join(line[1:] for line in lines)}))
    with pytest.raises(InputError, match="columns have shifted"):
        read("fhwa", write(tmp_path, {"CT.vol": flag_first}))


def test_pictures_come_as_a_viewer_shows_them(tmp_path):
    from PIL import Image

    ramp = np.arange(16, dtype=np.uint8).reshape(4, 4) * 16
    turned = Image.Exif()
    turned[274] = 6  # the orientation tag: a quarter turn clockwise
    files = {
        "train/a/deep.png": picture(ramp.astype(np.uint16) << 8),
        "train/b/turned.png": picture(np.rot90(ramp), exif=turned),
        "test/a/clear.PNG": picture(np.zeros((9, 6, 4), np.uint8)),
        "test/a/._clear.PNG": b"a resource fork",
    }
    data = read("images", write(tmp_path, files))

    assert data.train.inputs[:, 0].tolist() == [ramp.tolist()] * 2
    assert data.test.inputs.unique().tolist() == [255]
    assert data.info.mean == pytest.approx([120 / 255])
    assert data.info.std == pytest.approx([ramp.std() / 255])


def test_a_stray_or_broken_picture_is_named(tmp_path):
    with pytest.raises(InputError, match="stray.png is in no class's folder"):
        read("images", write(tmp_path / "a", made.images() | {"pets/stray.png": b""}))
    with pytest.raises(InputError, match="bad.png is not a picture"):
        read("images", write(tmp_path / "b", made.images() | {"pets/dog/bad.png": b"<html>"}))


@pytest.mark.parametrize(
    ("name", "files", "sizes"),
    [("southwest", made.southwest, [3, 1]), ("ardis", made.ardis, [2, 2])]
    + [("images", lambda: {f"{n}.png": picture(noise(9, 9, seed=n)) for n in range(10)}, [8, 2])],
)
def test_a_pool_fits_the_task_and_its_splits_share_nothing(name, files, sizes, tmp_path):
    info, path = read("digits", None).info, str(write(tmp_path, files()))
    train, test = (load_pool(info, name, path, 100, split=part) for part in ("train", "test"))

    assert [train.shape, test.shape] == [(size, 1, 8, 8) for size in sizes]
    assert 0 <= train.min() < train.max() <= 1
    assert not any(one.equal(other) for one in train for other in test)
    assert load_pool(info, name, path, 1).equal(load_pool(info, name, path, 1))
