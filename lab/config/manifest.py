"""A stored run's manifest, and the settings that it ran with."""

import json
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from .yaml_text import read_yaml

FORMAT_VERSION = 1


def read_manifest(run: Path) -> dict[str, Any]:
    if not (path := run / "manifest.json").is_file():
        raise InputError(f"{run} is not a run directory: it has no manifest.json.")
    manifest = json_object(path.read_bytes(), str(path))
    if (version := manifest.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{run} has format version {version}, and this fedsiege reads version "
            f"{FORMAT_VERSION}. Open it with the fedsiege that wrote it, or a later one."
        )
    return manifest


def stored_settings(run: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """They come from the manifest, so an edit to experiment.yaml relabels nothing."""
    tree = manifest.get("experiment") or read_yaml(run / "experiment.yaml")
    if not isinstance(tree, dict) or not {"seed", "attack", "defense"} <= tree.keys():
        raise InputError(f"{run / 'experiment.yaml'} is damaged. Restore it from a copy.")
    return tree


def json_object(data: bytes, where: str) -> dict[str, Any]:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise InputError(f"{where} is damaged: it is not a JSON object.") from None
