"""Defenses that were published for asynchronous training. They run in rounds too."""
