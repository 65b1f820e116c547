"""One process and a virtual clock."""
