"""Downloads, archives and the cache."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import publishers as made
import pytest
from publishers import read, write

from fedsiege.core.errors import InputError
from fedsiege.tasks.config import TaskConfig
from fedsiege.tasks.files.download import Download
from fedsiege.tasks.files.store import Store
from fedsiege.tasks.prepare import load
from fedsiege.tasks.registry import DATASETS
from fedsiege.tasks.sources.mnist import Mnist

ARCHIVE = made.zipped(made.mnist())
CHECKSUM = f"sha256:{hashlib.sha256(ARCHIVE).hexdigest()}"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDSIEGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def publisher(monkeypatch):
    """Serves MNIST on loopback. Each request takes the next of `.replies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, promised, body = server.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", promised)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *ignored):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.checksum = f"http://127.0.0.1:{server.server_port}/mnist.zip", CHECKSUM
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(Mnist, "downloads", lambda self: [Download(server.url, server.checksum)])
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_shows_progress_and_happens_once(publisher, capsys):
    publisher.replies = [(200, len(ARCHIVE), ARCHIVE)]

    assert len(read("mnist", None).train) == len(read("mnist", None).train) == 12
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("checksum", [CHECKSUM, None])
@pytest.mark.parametrize(
    "reply",
    [(200, len(ARCHIVE), ARCHIVE[:5000]), (200, 5000, ARCHIVE[:5000]), (200, 6, b"<html>")]
    + [(404, 0, b"")],
    ids=["cut off", "short", "a login page", "gone"],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_fetch(publisher, cache, reply, checksum):
    publisher.checksum = checksum
    publisher.replies = [reply, (200, len(ARCHIVE), ARCHIVE)]

    with pytest.raises(InputError) as refusal:
        read("mnist", None)

    assert publisher.url in str(refusal.value) and str(cache) in str(refusal.value)
    assert not [path for path in cache.rglob("*") if path.is_file()]
    assert len(read("mnist", None).train) == 12


def test_a_file_fetched_by_hand_is_used(publisher, cache):
    publisher.replies = []
    write(cache / "downloads/mnist", {"mnist.zip": ARCHIVE})

    assert len(read("mnist", None).train) == 12


def test_reddit_says_what_to_fetch_and_where_to_put_it(cache):
    with pytest.raises(InputError, match=f"{cache}/downloads/reddit .*83,293.*drive.google.com"):
        read("reddit", None)
    write(cache / "downloads/reddit", {"any name.zip": made.zipped(made.reddit())})

    assert len(read("reddit", None).train) == 2


def test_fhwa_addresses_follow_the_year():
    def names(**options):
        return [d.name for d in DATASETS.build({"name": "fhwa", **options}).downloads()]

    assert names(months=[3]) == ["mar_2016_ccs_data.zip"]
    assert names(year=2012, months=[1]) == ["jan_2012_tmas.zip"]


def test_extracted_files_win_over_an_archive_beside_them(tmp_path):
    folder = write(tmp_path / "copy", made.mnist() | {"mnist.zip": b"not even a zip"})

    assert len(read("mnist", folder).train) == 12


def test_an_extracted_month_does_not_hide_the_archived_ones(tmp_path):
    first, second = (next(iter(made.tmas(days=[day]).values())) for day in (1, 2))
    archive = made.zipped({"CT_A.VOL": b"stale", "CT_B.VOL": second})
    folder = write(tmp_path / "copy", {"CT_A.VOL": first, "all.zip": archive})

    (rows,) = DATASETS.build("fhwa").series(folder).sites.values()

    assert rows[::24, 0].tolist() == [100, 200]


def test_two_copies_are_not_mixed(tmp_path):
    files = {f"{copy}/{name}": data for copy in "ab" for name, data in made.mnist_parquet().items()}

    with pytest.raises(InputError, match="two copies"):
        read("mnist", write(tmp_path / "both", files))


def test_an_archive_writes_no_file_and_its_links_lead_nowhere(tmp_path):
    folder = write(tmp_path / "deep/copy", {})
    folder.mkdir(parents=True)
    write(tmp_path, made.flowers())
    with tarfile.open(folder / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "flowers.csv")
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("../../escaped.csv"), io.BytesIO())

    with pytest.raises(InputError, match="does not hold a .csv"):
        read("csv", folder)
    assert not list(tmp_path.rglob("escaped.csv"))


def test_a_member_that_inflates_past_the_limit_is_refused(tmp_path):
    write(tmp_path, {"a.zip": made.zipped({"a.csv": bytes(2**23)})})

    with Store(tmp_path / "a.zip") as store, pytest.raises(InputError, match="limit of 1 MiB"):
        store.find(".+", "a file")[0].read(limit=2**20)


def test_files_are_parsed_again_only_once_they_change(tmp_path, monkeypatch):
    folder, parses, parse = write(tmp_path / "copy", made.mnist()), [], Mnist.parse
    monkeypatch.setattr(Mnist, "parse", lambda *given: parses.append(1) or parse(*given))

    assert DATASETS.build("mnist").read(folder).mapped
    assert read("mnist", folder).train.targets[0] == 0 and len(parses) == 1
    (folder / "train-labels-idx1-ubyte").unlink()
    write(folder, {"train-labels-idx1-ubyte": made.idx([5] * 12)})
    assert read("mnist", folder).train.targets[0] == 5 and len(parses) == 2


def test_drawing_the_servers_samples_leaves_the_cache_as_it_was(tmp_path):
    folder = write(tmp_path / "copy", made.mnist())
    before = read("mnist", folder).train.inputs.clone()

    data = load(TaskConfig(dataset="mnist", path=str(folder), root_samples=5), 1)

    assert read("mnist", folder).train.inputs.equal(before)
    rows = [*data.train.inputs.tolist(), *data.root.inputs.tolist()]
    assert len(data.root) == 5 and sorted(rows) == sorted(before.tolist())


@pytest.mark.parametrize("name", ["contents.json", "train.inputs.npy"])
def test_a_damaged_cache_entry_is_rebuilt(tmp_path, cache, name):
    folder = write(tmp_path / "copy", made.mnist())
    before = read("mnist", folder).train.inputs.clone()
    (file,) = cache.rglob(name)
    file.write_bytes(file.read_bytes()[:200])

    assert read("mnist", folder).train.inputs.equal(before)


def test_a_cache_that_cannot_be_written_costs_only_a_warning(tmp_path, cache, caplog):
    cache.write_text("a file")

    assert len(read("mnist", write(tmp_path / "copy", made.mnist())).train) == 12
    assert "FEDSIEGE_CACHE" in caplog.text
