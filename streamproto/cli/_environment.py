"""Reads secrets from the environment variables that options name."""

import os

from ..errors import UsageError


def read_variable(option: str, name: str) -> str:
    """Return the variable's value, without the line break that a file of secrets often adds."""
    value = os.environ.get(name, "").strip()
    if not value or not name.isidentifier():
        # A user may have passed the secret itself, so a name that is not conventional is not printed.
        description = f"the environment variable {name}" if name.isidentifier() and name.isupper() else "it"
        raise UsageError(
            f"{option} takes the name of an environment variable, and {description} is unset or empty"
        )
    return value


def read_key(option: str, name: str | None) -> str | None:
    """Return the API key in the variable `name`, or None if `name` is None."""
    if name is None:
        return None
    key = read_variable(option, name)
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise UsageError(f"{option}: the key in {name} must be printable ASCII, without spaces")
    return key
