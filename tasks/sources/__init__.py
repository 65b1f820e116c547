"""Datasets, one to a file. Only the server reads them."""
