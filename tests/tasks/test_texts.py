"""Texts with classes and instructions with replies, by words or by a model's tokenizer."""

import csv
import io
import json

import publishers as made
import pytest
import torch
from publishers import read, write

from fedsiege.core.errors import InputError
from fedsiege.core.task import IGNORED
from fedsiege.tasks.base import Architecture
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import load, split

ROWS = [('Good, "very"\nGOOD', 1, "ann"), ("bad café", 0, "bo"), ("", 0, "bo"), ("so", None, "bo")]


def as_csv(header, rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def objects(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def as_lines(header, rows):
    return "\r\n\r\n".join(map(json.dumps, objects(header, rows)))


def spelled(data, rows):
    return [" ".join(data.info.vocabulary[token] for token in row if token > 0) for row in rows]


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": as_csv(["text", "label", "user"], ROWS * 5)},
        {"a.csv": as_csv(["text", "label", "user"], ROWS * 5).replace("é", "e\u0301")},
        {"a.jsonl": as_lines(["text", "label", "user"], ROWS * 5).replace("\\u00e9", "e\\u0301")},
        {"a.tsv": as_csv(["Text", "LABEL", "User"], ROWS * 5, delimiter="\t")},
        {"a.jsonl": "\ufeff" + as_lines(["Text", "label", "user"], ROWS * 5)},
        {"a.json": json.dumps(objects(["text", "label", "user"], ROWS * 5), indent=1)},
    ],
    ids=list,
)
def test_the_same_texts_however_they_were_saved(tmp_path, files):
    data = read({"name": "text", "client": "user"}, write(tmp_path, files))

    assert spelled(data, data.test.inputs) == ["good very good", "bad café"]
    assert (data.test.targets.tolist(), data.test.groups.tolist()) == ([1, 0], [0, 1])
    assert (data.info.class_names, data.info.group_names) == (("0", "1"), ("ann", "bo"))
    assert len(data.train) == 8 and [note[:12] for note in data.notes] == ["5 rows with "] * 2


@pytest.mark.parametrize(
    ("name", "save", "header", "options"),
    [
        ("jsonl", as_lines, ["instruction", "input", "output"], {}),
        ("csv", as_csv, ["Instruction", "Context", "Response"], {}),
        ("csv", as_csv, ["q", "more", "a"], {"text": ["q", "more"], "reply": "a"}),
    ],
)
def test_only_a_reply_and_its_end_are_targets(tmp_path, name, save, header, options):
    rows = [("add", "one two", "three"), ("a b c d e f g h", "", "s t u v w x y z")]
    write(tmp_path, {f"{part}.{name}": save(header, rows) for part in ("train", "test")})
    dataset = {"name": "text", "length": 7, **options}

    data = read(dataset, tmp_path)

    assert spelled(data, data.train.inputs) == [
        "<bos> add one two <sep> three <eos>",
        "<bos> a b c <sep> s t",
    ]
    assert spelled(data, data.train.targets) == ["three <eos>", "s t u"]
    assert (data.train.targets[0] != IGNORED).tolist() == [0, 0, 0, 0, 1, 1, 0]
    assert (data.info.kind, data.info.instructions) == ("next_word", True)
    assert TaskConfig(dataset=dataset, path=str(tmp_path)).partition.name == "iid"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "review,label\nfine,1", "no column 'text' on line 1. Choose from: label, review"),
        ("a.csv", "text\nfine", "no column of classes"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b"', "not valid JSON from line 2"),
        ("a.jsonl", '{"text": "a"}\n\n"b"', "no object on line 3"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "a list or an object under 'text' on line 1"),
        ("a.jsonl", '{"text": ' + "[" * 9999, "not valid JSON"),
        ("a.jsonl", "\n", "is empty"),
    ],
    ids=range(7),
)
def test_a_fault_is_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read("text", write(tmp_path, {name: text}))


def test_banking77_as_instructions_is_divided_by_class(tmp_path):
    dataset = {"name": "banking77", "instructions": True}
    path = str(write(tmp_path, made.banking77()))
    config = TaskConfig(dataset=dataset, path=path, partition={"alpha": 1e-6})
    data = load(config, 0)

    assert spelled(data, data.test.targets[:2]) == [
        "card arrival <eos>",
        "refund not showing up <eos>",
    ]
    assert config.partition.name == "dirichlet" and len(split(config, data, 2, 0)) == 2


class Characters:
    def describe(self, info):
        return info.model_copy(update={"vocabulary": tuple(map(chr, range(256)))})

    def encode(self, texts, length):
        return torch.tensor([list(t[:length].ljust(length, "\0").encode("latin-1")) for t in texts])

    def encode_pairs(self, prompts, replies, length):
        return self.encode(prompts, length), self.encode(replies, length)


class Pretrained(Architecture):
    def tokenizer(self):
        return Characters()

    def build(self, info):
        raise AssertionError("loading builds no model")


@pytest.mark.parametrize(
    ("dataset", "files", "first"),
    [
        ("sentiment140", made.sentiment140, made.TWEETS[0][2]),
        ("banking77", made.banking77, "Where is my card?"),
        ("text", made.instructions, "Add one\n\n"),
    ],
)
def test_a_model_with_a_tokenizer_gets_the_raw_text(tmp_path, dataset, files, first):
    path = str(write(tmp_path, files()))

    data = load(TaskConfig(dataset=dataset, path=path, model=Pretrained()), 0)

    assert "".join(data.info.vocabulary[n] for n in data.train.inputs[0]).startswith(first)


def test_a_tokenizer_is_refused_where_there_is_no_raw_text():
    with pytest.raises(InputError, match="digits gives no raw text"):
        load(TaskConfig(dataset="digits", model=Pretrained()), 0)
