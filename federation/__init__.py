"""The federated algorithm. It does no I/O, and time is an argument."""
