"""Adapters that connect the sans-IO core to I/O libraries. Each one requires an extra."""

__all__: list[str] = []
