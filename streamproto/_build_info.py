"""The version, and whether this build is compiled. `setup.py` compiles this module with the core."""

from types import FunctionType

__version__ = "0.3.0"  # `pyproject.toml` reads it from here


def _is_compiled() -> bool:
    return not isinstance(_is_compiled, FunctionType)


COMPILED: bool = _is_compiled()
"""True if the core is compiled to C extensions, and False if it runs as pure Python."""
