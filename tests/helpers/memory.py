"""Measures the memory that a function allocates."""

import gc
import tracemalloc


def measure_memory(function):
    """Call `function`, and return the retained and the peak size of its allocations in bytes."""
    gc.collect()
    tracemalloc.start()
    try:
        function()
        gc.collect()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
