"""Datasets, partitions, models and their evaluation."""
