"""Readers of the file formats that datasets come in. None of them runs code from a file."""
