"""Defenses that decide which updates count."""
