"""The parts of the benchmark that need no baseline library: verification, the table and the docs update."""

import shutil

import pytest

from benchmarks.builds import verify_build
from benchmarks.documentation import update_documentation
from benchmarks.inputs.streams import EVENT_CHUNKS
from benchmarks.results import AGENT_TURN, ASCII_AGENT_TURN, SDK_BASELINE, UNTYPED_BASELINE, BuildResults, Row
from benchmarks.table import format_table
from benchmarks.timing import Contender, time_contenders
from tests.helpers.paths import ROOT


def make_results(is_compiled, seconds):
    rows = [
        Row("Chunks", "1 byte", "the default case", seconds, 1e-6, is_minor=True, section="Variations"),
        Row(AGENT_TURN, EVENT_CHUNKS, UNTYPED_BASELINE, seconds, 6e-6, section="Reading"),
        Row(ASCII_AGENT_TURN, EVENT_CHUNKS, UNTYPED_BASELINE, seconds, 4e-6, section="Reading"),
        Row(AGENT_TURN, EVENT_CHUNKS, SDK_BASELINE, seconds, 24e-6, section="Reading"),
    ]
    return BuildResults(is_compiled, "The setup.", rows, memory={"Peak": "3.0x"})


BUILDS = [make_results(is_compiled=True, seconds=2e-6), make_results(is_compiled=False, seconds=4e-6)]


def test_format_table_has_one_column_per_build_and_minor_rows_last():
    assert format_table(BUILDS, include_minor=True).splitlines()[4:] == [
        "| Case | Baseline | Compiled | Pure Python |",
        "|---|---|--:|--:|",
        "| **Reading** |  |  |  |",
        "| Agent turn: one event per chunk | httpx-sse + orjson | 3.00x (2.00 µs) | 1.50x (4.00 µs) |",
        "| Agent turn, all ASCII: one event per chunk | httpx-sse + orjson "
        "| 2.00x (2.00 µs) | 1.00x (4.00 µs) |",
        "| Agent turn: one event per chunk | SDK | 12.0x (2.00 µs) | 6.00x (4.00 µs) |",
        "| **Memory** |  |  |  |",
        "| Peak |  | 3.0x | 3.0x |",
        "| **Details: Variations** |  |  |  |",
        "| Chunks: 1 byte | the default case | 0.50x (2.00 µs) | 0.25x (4.00 µs) |",
    ]


def test_update_documentation_replaces_only_generated_text(tmp_path):
    (tmp_path / "docs").mkdir()
    for page in "README.md", "docs/performance.md":
        shutil.copyfile(ROOT / page, tmp_path / page)
    original_performance = (tmp_path / "docs/performance.md").read_text(encoding="utf-8")
    update_documentation(BUILDS, tmp_path)
    readme = (tmp_path / "README.md").read_text(encoding="utf-8")
    performance = (tmp_path / "docs/performance.md").read_text(encoding="utf-8")
    assert "3.0x on a coding agent's turns (2.0x if all ASCII)" in readme
    assert "## Manual" in readme
    assert performance.count("| Case | Baseline |") == original_performance.count("| Case | Baseline |")
    assert "The setup." in performance
    assert "## Method" in performance
    assert "Chunks: 1 byte" not in performance


def test_verify_build_exits_if_compiled_directory_has_pure_build(tmp_path):
    (tmp_path / "streamproto").mkdir()
    (tmp_path / "streamproto/__init__.py").write_text("COMPILED = False")
    verify_build(tmp_path, is_compiled=False)
    with pytest.raises(SystemExit, match="COMPILED is False .* expected True"):
        verify_build(tmp_path, is_compiled=True)


def test_verify_build_ignores_source_tree_in_working_directory(tmp_path, monkeypatch):
    for directory_name, is_compiled in ("source", False), ("installed", True):
        package_directory = tmp_path / directory_name / "streamproto"
        package_directory.mkdir(parents=True)
        (package_directory / "__init__.py").write_text(f"COMPILED = {is_compiled}")
    monkeypatch.chdir(tmp_path / "source")
    with pytest.raises(SystemExit, match="COMPILED is True"):
        verify_build(tmp_path / "installed", is_compiled=False)


def test_verify_build_exits_if_nothing_is_installed(tmp_path):
    with pytest.raises(SystemExit, match="not installed"):
        verify_build(tmp_path, is_compiled=False)


def test_time_contenders_raises_for_incorrect_output():
    contender = Contender("upper", lambda text: text.upper, lambda text, output: output == text)
    with pytest.raises(AssertionError, match="upper is incorrect for input 1"):
        time_contenders([(contender, ["A", "b"])], round_count=1)
