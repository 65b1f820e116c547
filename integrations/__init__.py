"""Defenses for federations that run elsewhere: `Pipeline`, and a Flower strategy over it."""
