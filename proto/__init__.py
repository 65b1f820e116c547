"""The wire: protocol definitions, their stubs, the chunk codec and channel settings."""

import os

# gRPC's core logs to stderr what we report ourselves. It reads this once, when it is imported.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

PROTOCOL_VERSION = 2

MAX_WORKERS = 10_000
