"""Strategies that plant a backdoor: trainers, and modifiers that stack on them."""
