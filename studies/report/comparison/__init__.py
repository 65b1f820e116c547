"""Runs side by side: loading them, and their tables. Nothing here imports torch."""
