"""Says who asked for a control, for the run's record."""

import getpass
import os


def requester(door: str) -> str:
    """Such as `ada on the page`."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # As in a container whose user has no account.
        user = f"user {os.getuid()}"
    return f"{user} {door}"
