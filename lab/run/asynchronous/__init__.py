"""An asynchronous run, as both engines drive it."""
