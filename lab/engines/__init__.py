"""The two ways to move bytes and keep time."""
