"""Checks that every method should pass."""
