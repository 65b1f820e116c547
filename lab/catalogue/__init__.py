"""The methods and settings, described from their own files: `fedsiege list` and three pages."""

from .entries import describe, names

__all__ = ["describe", "names"]
