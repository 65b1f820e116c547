"""What this operating system can do."""

import platform

from .errors import InputError


def refuse_on_windows(what: str) -> None:
    if platform.system() == "Windows":
        raise InputError(
            f"{what} needs Linux or macOS. On Windows, install fedsiege inside WSL (`wsl "
            "--install`) and run it there. `fedsiege.Pipeline` and `fedsiege.load` work here."
        )
