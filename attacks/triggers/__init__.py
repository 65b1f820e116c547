"""Triggers: what a backdoored input looks like."""
