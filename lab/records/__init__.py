"""The run directory: writing it, reading it, and the figures that it gives."""
