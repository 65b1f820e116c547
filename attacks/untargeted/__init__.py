"""Strategies that aim to make the model worse on every input. They use no trigger."""
