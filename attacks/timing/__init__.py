"""Timings: how an attacker deals with the server's clock."""
