"""Defects that mypy or an import-time check must detect, injected into a copy of the package."""

import shutil
import subprocess
import sys

from tests.helpers.sources import PACKAGE_DIRECTORY


def copy_package_with_edits(tmp_path, *edits):
    """Apply each `(path, old, new)` edit to a copy, and return a function that runs Python on it."""
    shutil.copytree(
        PACKAGE_DIRECTORY,
        tmp_path / "streamproto",
        ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.pyd"),
    )
    for name, old_text, new_text in edits:
        path = tmp_path / "streamproto" / name
        assert old_text in (source := path.read_text(encoding="utf-8")), old_text
        path.write_text(source.replace(old_text, new_text, 1), encoding="utf-8")
    return lambda *command: subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )


def test_mypy_reports_misspelled_names_in_handlers(tmp_path):
    run_python = copy_package_with_edits(
        tmp_path,
        ("_state/handlers/values.py", "= event.delta\n", "= event.detla\n"),
        ("_state/delta_cache.py", "value.buffer.write(", "value.bufer.write("),
        ("_state/handlers/items.py", "item.status is ItemStatus.ABSENT", 'item.status is "absnet"'),
        ("_state/registry.py", "item.status is not ItemStatus.CLOSED", 'item.status != "clsoed"'),
    )
    report = run_python("-m", "mypy", "--strict", "--follow-imports=silent", "streamproto/_state").stdout
    assert [typo for typo in ("detla", "bufer", "absnet", "clsoed") if typo not in report] == [], report


def test_import_fails_if_a_delta_class_has_no_delta_type(tmp_path):
    run_python = copy_package_with_edits(tmp_path, ("_state/delta_types.py", "    CUSTOM_INPUT,\n", ""))
    assert "CustomToolCallInputDelta has neither a handler" in run_python("-c", "import streamproto").stderr
