"""Poisoning attacks: triggers, strategies, and the schedules that say when they run."""
