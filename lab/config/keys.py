"""What is known of configs without loading any method."""

INCIDENTAL = {
    *("report", "checkpoint_every", "device", "task.path", "admission.timeout"),
    *(f"clients.{k}" for k in ("processes", "device", "start_method", "settle", "join_timeout")),
}
"""Settings that change no result. The data under `task.path` counts by its digest."""
