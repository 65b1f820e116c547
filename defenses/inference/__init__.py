"""Defenses at test time. They change how the model predicts, and never the model."""
