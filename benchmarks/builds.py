"""Measures the compiled and the pure build, each in its own process."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from .environment import build_child_environment
from .results import BuildResults

_IS_COMPILED_BY_DIRECTORY = {"compiled": True, "pure": False}


def verify_build(build_directory: Path, is_compiled: bool) -> None:
    """Exit unless `build_directory` has a streamproto whose `COMPILED` equals `is_compiled`."""
    if not (build_directory / "streamproto/__init__.py").is_file():
        sys.exit(f"error: streamproto is not installed in {build_directory}")
    command = [sys.executable, "-c", "import streamproto; print(streamproto.COMPILED)"]
    actual = subprocess.check_output(command, env=build_child_environment(build_directory), text=True).strip()
    if actual != str(is_compiled):
        sys.exit(
            f"error: streamproto.COMPILED is {actual} in {build_directory}, expected {is_compiled}. "
            "If compilation failed, `pip install --verbose .` shows the cause."
        )


def _measure_build(module: str, build_directory: Path, arguments: list[str]) -> BuildResults:
    print(f"Measuring {build_directory}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as output_directory:
        json_path = Path(output_directory, "results.json")
        process = subprocess.run(
            [sys.executable, "-m", module, "--json", str(json_path), *arguments],
            env=build_child_environment(build_directory),
            stdout=subprocess.DEVNULL,
        )
        if process.returncode != 0:
            sys.exit(f"error: the benchmark of {build_directory} exited with status {process.returncode}")
        return msgspec.json.decode(json_path.read_bytes(), type=BuildResults)


def measure_builds(module: str, options: argparse.Namespace, *arguments: str) -> list[BuildResults]:
    """Run `python -m module` with `options` and `arguments` on the compiled build, and then the pure one."""
    child_arguments = [*arguments, f"--rounds={options.rounds}", f"--seed={options.seed}"]
    if options.capture_directory is not None:
        child_arguments.append(str(options.capture_directory.resolve()))
    for name, is_compiled in _IS_COMPILED_BY_DIRECTORY.items():
        verify_build(options.builds / name, is_compiled)
    return [
        _measure_build(module, options.builds / name, child_arguments) for name in _IS_COMPILED_BY_DIRECTORY
    ]
