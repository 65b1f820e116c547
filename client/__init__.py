"""A worker: it dials the server, takes tasks and runs the behaviour that it was given.

Nothing here imports torch, so that a worker enrols at once.
"""
