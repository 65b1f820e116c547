"""Defenses, and the pipeline that composes them."""
