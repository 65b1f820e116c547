"""Opacus's analysis. It takes seconds to load, so import this only where it is needed."""

import logging

# Importing Opacus gives the root logger a handler, unless it has one.
logging.root.addHandler(_placeholder := logging.NullHandler())
try:
    from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent
finally:
    logging.root.removeHandler(_placeholder)

__all__ = ["compute_rdp", "get_privacy_spent"]
