"""Small datasets in their publishers' layouts, as mappings from a file's name to its bytes."""

import gzip
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.prepare import load


def read(dataset, path, **task):
    """The dataset with nothing held for the server, so that rows stay in the files' order."""
    config = TaskConfig(dataset=dataset, path=path and str(path), **task)
    if (
        not hasattr(config.dataset, "held")
        or getattr(config.dataset, "kind", "") == "classification"
    ):
        config = config.model_copy(update={"root_samples": 0})
    return load(config, 0)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def picture(pixels, format="PNG", **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def table(**columns):
    parquet.write_table(pa.table(columns), buffer := io.BytesIO(), compression="none")
    return buffer.getvalue()


def pictures(images):
    return [{"bytes": picture(image), "path": None} for image in images]


def idx(values):
    values = np.asarray(values, dtype=np.uint8)
    return (
        bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
    )


def leaf(users):
    data = {user: {"x": x, "y": y} for user, (x, y) in users.items()}
    sizes = [len(x) for x, _ in users.values()]
    return json.dumps({"users": list(users), "num_samples": sizes, "user_data": data}).encode()


def mnist(prefixes=("train", "t10k"), first=0):
    files = {}
    for seed, prefix in enumerate(prefixes):
        images, labels = noise(12, 28, 28, seed=seed), first + np.arange(12) % 10
        files[f"{prefix}-images-idx3-ubyte.gz"] = gzip.compress(idx(images), mtime=0)
        files[f"{prefix}-labels-idx1-ubyte"] = idx(labels)
    return files


def emnist():
    return mnist(("gzip/emnist-letters-train", "gzip/emnist-letters-test"), first=1)


def mnist_parquet():
    return {
        f"mnist/{part}-00000-of-00001.parquet": table(
            image=pictures(noise(12, 28, 28, seed=seed)), label=np.arange(12) % 10
        )
        for seed, part in enumerate(("train", "test"))
    }


_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")


def cifar10():
    return {
        f"cifar-10-batches-bin/{name}.bin": np.c_[[[seed], [9]], noise(2, 3072, seed=seed)]
        .astype(np.uint8)
        .tobytes()
        for seed, name in enumerate(_BATCHES)
    }


def cifar10_pickles(protocol=2):
    return {
        f"cifar-10-batches-py/{name}": pickle.dumps(
            {"batch_label": name, "labels": [seed, 9], "data": noise(2, 3072, seed=seed)}, protocol
        )
        for seed, name in enumerate(_BATCHES)
    }


def cifar100():
    rows = np.c_[np.arange(8), 92 + np.arange(8), noise(8, 3072)].astype(np.uint8).tobytes()
    return {"cifar-100-binary/train.bin": rows, "cifar-100-binary/test.bin": rows}


def femnist():
    paper = np.ones((3, 28, 28))
    paper[:, 2, 5] = 0.2
    users = {name: (paper.reshape(3, -1).tolist(), [0, 10, 61]) for name in ("f01_1", "f02_2")}
    return {f"{part}/all_data_0_{part}_9.json": leaf(users) for part in ("train", "test")}


def tiny_imagenet():
    """The second class is grey, and `wnids.txt` is not in order, as in the real one."""
    files = {"wnids.txt": b"n09\nn11\nn02\n", "test/images/test_0.JPEG": b"never read"}
    for number in range(4):
        for name, shape in (("n02", (64, 64, 3)), ("n11", (64, 64, 3)), ("n09", (64, 64))):
            image = picture(np.full(shape, 40 * number, np.uint8), "JPEG")
            files[f"train/{name}/images/{name}_{number}.JPEG"] = image
        files[f"val/images/val_{number}.JPEG"] = image
    listed = enumerate(["n09", "n02", "n02", "n09"])
    files["val/val_annotations.txt"] = "".join(
        f"val_{number}.JPEG\t{name}\t0\t0\t63\t63\n" for number, name in listed
    ).encode()
    return {f"tiny-imagenet-200/{name}": content for name, content in files.items()}


def images():
    return {
        f"pets/{name}/{number}.{format.lower()}": picture(noise(8, 8, 3, seed=number), format)
        for name in ("cat", "dog")
        for number, format in enumerate(["PNG", "JPEG", "BMP", "GIF", "TIFF"])
    }


TWEETS = [(0, "ann", "Sad, sad café @bob http://x.y/z"), (4, "bob", "So glad &amp; I'm up!")] * 3
TEST_TWEETS = [(4, "cy", "glad unseen"), (2, "di", "so so"), (0, "ed", "@ann")]


def sentiment140():
    def lines(tweets):
        row = '"{}","1","Mon Apr 06 22:19:45 PDT 2009","NO_QUERY","{}","{}"\n'
        return "".join(row.format(*tweet) for tweet in tweets).encode("latin-1")

    return {
        "training.1600000.processed.noemoticon.csv": lines(TWEETS),
        "testdata.manual.2009.06.14.csv": lines(TEST_TWEETS),
    }


def reddit():
    def comments(*texts):
        x = [[["<BOS>", *text.split(), "<EOS>", "<PAD>"]] for text in texts]
        return x, [{"subreddit": "cats" if "cat" in text else "all"} for text in texts]

    train = {"0": comments("a cat sat", "a dog"), "1": comments("a cat")}
    return {
        "train/reddit_0_train.json": leaf(train),
        "val/reddit_0_val.json": leaf({"0": comments("never read")}),
        "test/reddit_0_test.json": leaf({"1": comments("a bird")}),
    }


def tmas(layout="fixed", days=range(1, 29), missing=()):
    """January 2021 at one site. Hour h of day d counts 100 d + h."""
    hours = [f"hour_{hour:02}" for hour in range(24)]
    start = "record_type|state_code|f_system|station_id|travel_dir|travel_lane|year_record"
    start += "|month_record|day_record|day_of_week"
    lines = {
        "lower": [f"{start}|{'|'.join(hours)}|restrictions"],
        "capital": [f"{start}|restrictions|time_increment|{'|'.join(hours)}".title()],
    }.get(layout, [])
    for day in days:
        counts = [-1 if (day, hour) in missing else 100 * day + hour for hour in range(24)]
        plain = "|".join(map(str, counts))
        padded = ["3", "09", "4R", "00A001", "1", "0", "21", "01", f"{day:02}", "5"]
        padded += [*(str(count).rjust(5, "0") for count in counts), "0"]
        rows = {
            "fixed": "".join(padded),
            "pipes": "|".join(padded),
            "lower": f"V|9|4R|00A001|1|0|2021|1|{day}|5|{plain}|",
            "capital": f"3|9|12|00A001|1|0|2021|1|{day}|5|||{plain}",
        }
        lines.append(rows[layout])
    return {"1. JAN/CT_JAN_2021 (TMAS).VOL": "\r\n".join([*lines, ""]).encode()}


def pdcch():
    header = "time,down,up,rnti_count,mcs_down,mcs_down_var,mcs_up,mcs_up_var,rb_down,rb_down_var,"
    rows = [f"2018-03-28 15:56:00,{','.join(map(str, row))}" for row in noise(80, 11)]
    return {"ElBorn.csv": "\n".join([header + "rb_up,rb_up_var", *rows]).encode()}


def ardis():
    def rows(values):
        return "".join(" ".join(f"{v:.1f}" for v in row) + "\r\n" for row in values).encode()

    files = {}
    for seed, part in enumerate(("train", "test")):
        files[f"ARDIS_{part}_2828.csv"] = rows(noise(3, 784, seed=seed))
        files[f"ARDIS_{part}_labels.csv"] = rows(np.eye(10)[[7, 1, 7]])
    return files


def southwest():
    parts = {"train": noise(4, 32, 32, 3), "test": noise(4, 32, 32, 3)[3:]}
    return {f"southwest_images_new_{n}.pkl": pickle.dumps(a, 3) for n, a in parts.items()}


def flowers():
    rows = [
        f"{n / 4},{'red' if n % 3 else 'blue'},site{n % 2},{'ab'[n % 5 < 2]}" for n in range(40)
    ]
    return {"flowers.csv": "\n".join(["size,colour,site,label", *rows, ""]).encode()}


def meters(hours=60):
    """From the 13th of January 2024. `load` is the hour's number plus a half."""
    times = np.datetime64("2024-01-13T00:00") + np.arange(hours).astype("timedelta64[h]")
    rows = [f"{str(time).replace('T', ' ')},{n + 0.5},{n % 7}" for n, time in enumerate(times)]
    return {f"{name}.csv": "\n".join(["when,load,users", *rows, ""]).encode() for name in "ab"}


def banking77():
    rows = ["Where is my card?,card_arrival", '"Refund, please\r\nnow",Refund_not_showing_up']
    text = "\r\n".join(["text,category", *rows * 3, ""]).encode()
    return {"train.csv": text, "test.csv": text, "categories.json": b'["card_arrival"]'}


def instructions():
    rows = (
        {"instruction": "Add one", "input": str(n), "output": f"It is {n + 1}", "who": n % 2}
        for n in range(10)
    )
    return {"sums.jsonl": "".join(f"{json.dumps(row)}\n" for row in rows).encode()}


METERS = {"name": "csv", "time": "when", "targets": "load", "window": 3}
LAYOUTS = {
    "mnist": ("mnist", mnist),
    "mnist parquet": ("mnist", mnist_parquet),
    "fashion_mnist": ("fashion_mnist", mnist),
    "emnist": ("emnist", emnist),
    "femnist": ("femnist", femnist),
    "cifar10": ("cifar10", cifar10),
    "cifar10 pickles": ("cifar10", cifar10_pickles),
    "cifar100": ("cifar100", cifar100),
    "tiny_imagenet": ("tiny_imagenet", tiny_imagenet),
    "images": ("images", images),
    "sentiment140": ("sentiment140", sentiment140),
    "reddit": ("reddit", reddit),
    "banking77": ("banking77", banking77),
    "text classes": ("text", banking77),
    "text instructions": ({"name": "text", "client": "who"}, instructions),
    "pdcch": ("pdcch", pdcch),
    "fhwa": ("fhwa", tmas),
    "fhwa with a header": ("fhwa", lambda: tmas("capital")),
    "csv table": ({"name": "csv", "targets": "label", "client": "site"}, flowers),
    "csv series": (METERS, meters),
}
