"""The experiments that ship with the package."""

from pathlib import Path

DEFAULT_PRESET = "quickstart"


def presets() -> dict[str, Path]:
    """Each preset's file, by name, in order of name."""
    return {
        path.stem: path for path in sorted((Path(__file__).parents[1] / "presets").glob("*.yaml"))
    }
