"""The methods and settings, described from their own files: `fedsiege list` and three pages."""

from .entries import describe, names, secure_sum_survivors

__all__ = ["describe", "names", "secure_sum_survivors"]
