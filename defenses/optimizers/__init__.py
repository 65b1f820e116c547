"""Federated optimisers. They join a pipeline like any defense."""
