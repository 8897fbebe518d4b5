import os
import platform

import pytest
from hypothesis import settings

import streamproto

pytest.register_assert_rewrite("tests.helpers")

# Seeded and quick by default. HYPOTHESIS_PROFILE=thorough searches further, and differently each time.
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=100)
settings.register_profile("thorough", deadline=None, max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_addoption(parser):
    parser.addoption(
        "--expected-build", choices=["pure", "compiled"], help="fail if another build is imported"
    )


def pytest_configure(config):
    # An install falls back to pure Python without an error, so a passing run alone proves nothing.
    imported_build = "compiled" if streamproto.COMPILED else "pure"
    expected_build = config.getoption("expected_build")
    if expected_build not in (None, imported_build):
        raise pytest.UsageError(
            f"expected the {expected_build} build, but {streamproto.__file__} is the {imported_build} one; "
            "`pip install --verbose .` shows the compiler's output"
        )


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"Python {platform.python_version()}, COMPILED={streamproto.COMPILED}")
