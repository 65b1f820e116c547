"""Defenses that honest clients apply while they train."""
