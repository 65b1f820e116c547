"""What a run needs under either engine: its parts, its plan, its scores and its results."""
