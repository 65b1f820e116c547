"""The channel between attackers, which is mounted beside the server's own service."""
