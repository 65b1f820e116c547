"""Files that survive a crash whole, and enough descriptors for a large federation."""

import os
from contextlib import suppress
from pathlib import Path


def replace_file(path: Path, data: bytes | memoryview, mode: int = 0o666) -> None:
    partial = path.with_name(f".{path.name}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync_folder(path: Path) -> None:
    """Make the renames inside a folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def allow_many_open() -> None:
    """Each client costs descriptors, and shells allow as few as 256 unless asked."""
    import resource  # Windows lacks it, and must be able to read results

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 1 << 15 if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
