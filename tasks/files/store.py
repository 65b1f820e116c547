"""Folders and archives seen as one list of files. Archives are read in place, never unpacked."""

import gzip
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ...core.errors import InputError

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".rar")
LARGEST_FILE = 2**31
_MOST_FILES = 2_000_000
# zipfile raises RuntimeError for a password or a compression method that it lacks.
_DAMAGE = (
    *(OSError, EOFError, RuntimeError, ValueError, OverflowError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError),
)
_MISSHAPEN = (OSError, ValueError, LookupError, TypeError, OverflowError, RuntimeError)
_SPLIT = r"(?<![a-z])(train|test|val)(ing|id|idation)?(?![a-z])"


@dataclass(frozen=True)
class Member:
    """One file, loose or inside an archive.

    Attributes:
        path: Its place below the folder or inside the archive.
        where: How a message names it.
        position: Reading in this order never rewinds a compressed archive.
    """

    path: PurePosixPath
    where: str
    opener: Callable[[], IO[bytes]]
    position: int = 0

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def split(self) -> str | None:
        """`train`, `val` or `test`, by the nearest part of the path that says so."""
        for part in reversed(self.path.parts):
            if found := re.search(_SPLIT, part) or re.search(_SPLIT, part.lower()):
                return found[1]
        return None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _intact(self.where), self.opener() as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.name[-3:] == ".gz" else file

    def read(self, limit: int = LARGEST_FILE) -> bytes:
        content = BytesIO()
        with self.open() as file:
            while block := file.read(2**22):
                content.write(block)
                if content.tell() > limit:
                    raise self.refuse(f"is over the limit of {limit >> 20:,} MiB. Split it up.")
        return content.getvalue()

    @contextmanager
    def parsing(self, form: str, *others: type[Exception]) -> Iterator[None]:
        """Turn the errors that contents of the wrong shape cause into one that names this file."""
        expected: tuple[type[Exception], ...] = (*_MISSHAPEN, *others)
        try:
            yield
        except InputError:
            raise
        except expected as error:
            reason = f"no {error}" if type(error) is KeyError else " ".join(str(error).split())
            raise self.refuse(
                f"is not {form} ({reason:.160}). Check task.dataset, or get a fresh copy."
            ) from None

    def refuse(self, problem: str) -> InputError:
        return InputError(f"{self.where} {problem}")


class Store(ExitStack):
    """The files at some paths. Use it in a `with`, which closes the archives."""

    def __init__(self, *paths: Path) -> None:
        super().__init__()
        self.paths = paths
        self.where = str(paths[0] if len(paths) == 1 else paths[0].parent)

    @cached_property
    def files(self) -> list[tuple[Path, PurePosixPath]]:
        """Each file on disk, with its place below the path that was given."""
        found: list[tuple[Path, PurePosixPath]] = []
        for path in self.paths:
            for file in _walk(path) if path.is_dir() else [path]:
                found.append(
                    (file, PurePosixPath(file.name if file == path else file.relative_to(path)))
                )
                if len(found) > _MOST_FILES:
                    raise InputError(
                        f"{path} holds over {_MOST_FILES:,} files. Give the dataset's own folder."
                    )
        return found

    def find(
        self,
        pattern: str,
        expected: str,
        everywhere: bool = False,
        keep: Callable[[Member], bool] | None = None,
    ) -> list[Member]:
        """The files whose names match and that `keep` accepts, sorted by path.

        Archives count only if no loose file matches. With `everywhere` they always do, except for
        members that are also there as loose files.
        """
        loose = (
            Member(place, str(file), partial(_open, file))
            for file, place in self.files
            if not is_archive(file)
        )
        found = named(filter(keep, loose), pattern)
        if everywhere or not found:
            extracted = {member.name for member in found}
            archived = named(filter(keep, self._archived), pattern)
            found += [member for member in archived if member.name not in extracted]
        if not found:
            raise InputError(
                f"{self.where} does not hold {expected}. Give a file, archive or folder that does."
            )
        return sorted(found, key=lambda member: (member.path.parts, member.where))

    def one(self, members: Iterable[Member], pattern: str, expected: str) -> Member:
        """The one member whose name matches. A file wins over its own `.gz`."""
        found = named(members, pattern)
        places = {member.where for member in found}
        found = [m for m in found if not (m.name[-3:] == ".gz" and m.where[:-3] in places)]
        if not found:
            raise InputError(f"{self.where} lacks {expected}. Add it, or give a complete copy.")
        if len(found) > 1:
            raise InputError(
                f"{found[0].where} and {found[1].where} could each be {expected}. "
                "Give the folder or archive that holds the one you mean."
            )
        return found[0]

    @cached_property
    def _archived(self) -> list[Member]:
        members: list[Member] = []
        for file in (file for file, _ in self.files if is_archive(file)):
            with _intact(str(file)):
                for name, opener in self._entries(file):
                    place = PurePosixPath(name.replace("\\", "/"))
                    if not any(_is_clutter(part) for part in place.parts):
                        members.append(Member(place, f"{file}/{place}", opener, len(members)))
        return members

    def _entries(self, file: Path) -> Iterator[tuple[str, Callable[[], IO[bytes]]]]:
        if file.suffix.lower() == ".zip":
            zipped = self.enter_context(zipfile.ZipFile(file))
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, partial(zipped.open, entry)
        elif file.suffix.lower() == ".rar":
            for name in _bsdtar(file, "-t").read().decode(errors="replace").splitlines():
                yield name, partial(_bsdtar, file, "-xO", name)
        else:
            tar = self.enter_context(tarfile.open(file))  # noqa: SIM115
            for item in tar:
                if item.isfile():  # so links lead nowhere
                    yield item.name, cast(Callable[[], IO[bytes]], partial(tar.extractfile, item))


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(ARCHIVES)


def named(members: Iterable[Member], pattern: str) -> list[Member]:
    expression = re.compile(pattern, re.IGNORECASE)
    return [member for member in members if expression.fullmatch(member.name)]


def _walk(top: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed ({error.strerror}). Allow it.")

    # Links are followed, since a Hugging Face snapshot is made of them, but never in a circle.
    seen = set()
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        files = (Path(folder, name) for name in sorted(names) if not _is_clutter(name))
        yield from (file for file in files if file.is_file())


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _open(file: Path) -> IO[bytes]:
    return file.open("rb")


def _bsdtar(file: Path, action: str, *names: str) -> IO[bytes]:
    if not shutil.which("bsdtar"):
        raise InputError(
            f"{file} is a RAR archive, and bsdtar is not installed. Install it (libarchive-tools "
            "on Debian), or unpack the archive yourself and give the folder as the path."
        )
    command: Sequence[str] = ["bsdtar", action, "-f", str(file.absolute()), "--", *names]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").strip())
    return BytesIO(done.stdout)


@contextmanager
def _intact(where: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:160]
        raise InputError(f"{where} cannot be read ({reason}). Get a fresh copy.") from None
