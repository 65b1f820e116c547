"""Defenses that reshape or combine the updates."""
