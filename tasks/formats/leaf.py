"""LEAF's JSON, in which a file lists users and gives each one's inputs and targets."""

import json
from typing import Any

from ..files.store import Member

JSON = r".+\.json(\.gz)?"


def read_users(file: Member) -> list[tuple[str, list[Any], list[Any]]]:
    """Each user's name, `x` and `y`. `num_samples` is not read: Reddit's counts all its splits."""
    users = []
    with file.parsing("LEAF's JSON"):
        content = json.loads(file.read())
        for user in content["users"]:
            inputs, targets = (list(content["user_data"][user][key]) for key in "xy")
            if len(inputs) != len(targets):
                raise ValueError(f"user {user} has {len(inputs)} of x and {len(targets)} of y")
            users.append((str(user), inputs, targets))
    return users
