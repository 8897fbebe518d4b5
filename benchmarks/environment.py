"""Describes the machine, and makes a child process import a chosen build of streamproto."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import streamproto

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
CURRENT_BUILD_DIRECTORY = Path(streamproto.__file__).resolve().parent.parent


def build_child_environment(build_directory: Path = CURRENT_BUILD_DIRECTORY) -> dict[str, str]:
    """Return the variables with which a child process imports streamproto from `build_directory`."""
    search_path = [str(build_directory), str(PROJECT_DIRECTORY)]
    if inherited_path := os.environ.get("PYTHONPATH"):
        search_path.append(inherited_path)
    # Without PYTHONSAFEPATH, the source tree in the working directory would take precedence.
    return os.environ | {"PYTHONPATH": os.pathsep.join(search_path), "PYTHONSAFEPATH": "1"}


def _get_cpu_model() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    if cpuinfo_path.exists():
        if match := re.search(r"^model name\s*: (.+)", cpuinfo_path.read_text(), re.MULTILINE):
            return match[1]
    return platform.machine()


def describe_environment(*package_names: str) -> str:
    machine = f"{os.process_cpu_count()} CPUs ({_get_cpu_model()}), {platform.system()}"
    python = f"{platform.python_implementation()} {platform.python_version()}"
    packages = ", ".join(f"{name} {version(name)}" for name in package_names)
    return f"{machine}, {python}, {packages}."
