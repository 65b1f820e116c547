"""Differential privacy and secure aggregation. They join a pipeline like any defense."""
