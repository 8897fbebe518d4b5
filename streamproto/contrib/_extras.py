"""The error for an extra that is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def require_extra(extra_name: str, feature_name: str) -> Iterator[None]:
    """Add the install command to the error of a failed import in the `with` block.

    Args:
        extra_name: The extra that installs the imported libraries, such as `server`.
        feature_name: The module or command that imports them, such as `streamproto proxy`.

    Raises:
        ImportError: A library is missing, or is too old to have an imported name. The exception has the
            class and the `name` of the original one.
    """
    try:
        yield
    except ImportError as error:
        raise type(error)(
            f"{feature_name} requires the extra {extra_name!r} ({error}): "
            f"run pip install 'streamproto[{extra_name}]'",
            name=error.name,
        ) from error
