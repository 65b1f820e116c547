"""What is known of configs without loading any method."""

from pathlib import Path

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "quickstart"

INCIDENTAL = {
    *("report", "checkpoint_every", "device", "task.path", "admission.timeout"),
    *(f"clients.{k}" for k in ("processes", "device", "start_method", "settle", "join_timeout")),
}
"""Settings that change no result. The data under `task.path` counts by its digest."""
