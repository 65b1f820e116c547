"""A grid of experiments: reading it, planning it and running it."""
