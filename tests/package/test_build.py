"""`setup.py`, run on a small package that has the real `_build_info.py`."""

import importlib.util
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile

import pytest

import streamproto
from tests.helpers.paths import ROOT

COMPILER = (sysconfig.get_config_var("CC") or "cl").split()[0]
requires_compiler = pytest.mark.skipif(
    os.name != "posix" or shutil.which(COMPILER) is None, reason="requires a Unix C compiler"
)


@pytest.fixture
def project_directory(tmp_path):
    directory = tmp_path / "project"
    (directory / "streamproto/_state").mkdir(parents=True)
    for name in [
        "setup.py",
        "pyproject.toml",
        "README.md",
        "streamproto/_build_info.py",
        "streamproto/py.typed",
    ]:
        shutil.copy(ROOT / name, directory / name)
    (directory / "streamproto/__init__.py").write_text(
        "from ._build_info import COMPILED\nfrom ._state import machine\n"
    )
    (directory / "streamproto/_state/__init__.py").touch()
    (directory / "streamproto/_state/machine.py").write_text("STATUS_COUNT: int = 7\n")
    return directory


def run_backend(project_directory, hook_name, **variables):
    """Call a PEP 517 hook of the build backend, and return the path of the file that it has built."""
    output_directory = project_directory.parent / hook_name
    program = f"import sys, setuptools.build_meta as backend; backend.{hook_name}(sys.argv[1])"
    environment = os.environ | {"STREAMPROTO_NO_EXTENSIONS": "", "CFLAGS": "-O0"} | variables
    command = [sys.executable, "-c", program, output_directory]
    process = subprocess.run(command, cwd=project_directory, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    (path,) = output_directory.iterdir()
    return path


def assert_wheel_build(wheel_path, *, is_compiled):
    with zipfile.ZipFile(wheel_path) as wheel:
        names = wheel.namelist()
        wheel.extractall(wheel_path.parent / "installed")
    assert {"streamproto/py.typed", "streamproto/_state/machine.py"} <= set(names)
    assert any(name.endswith((".so", ".pyd")) for name in names) is is_compiled
    assert wheel_path.name.endswith("-py3-none-any.whl") is not is_compiled
    command = [sys.executable, "-Ec", "import streamproto; print(streamproto.COMPILED)"]
    output = subprocess.check_output(command, cwd=wheel_path.parent / "installed", text=True)
    assert output.strip() == str(is_compiled)


@requires_compiler
def test_wheel_from_sdist_is_compiled(project_directory, tmp_path):
    with tarfile.open(run_backend(project_directory, "build_sdist")) as sdist:
        sdist.extractall(tmp_path / "sdist")
    (source_directory,) = (tmp_path / "sdist").iterdir()
    assert_wheel_build(run_backend(source_directory, "build_wheel"), is_compiled=True)


@pytest.mark.parametrize(
    "variables", [{"STREAMPROTO_NO_EXTENSIONS": "1"}, {"CC": "missing-compiler"}], ids=str
)
def test_wheel_is_pure_without_compilation(project_directory, variables):
    assert_wheel_build(run_backend(project_directory, "build_wheel", **variables), is_compiled=False)


@requires_compiler
def test_wheel_is_pure_if_the_last_extension_fails_to_link(project_directory, tmp_path):
    log_path, linker_path = tmp_path / "linked.log", tmp_path / "linker"
    linker_path.write_text(
        '#!/bin/sh\ncase "$*" in *_state/machine*) exit 1;; esac\n'
        f'{sysconfig.get_config_var("LDSHARED")} "$@" && echo linked >> "{log_path}"\n'
    )
    linker_path.chmod(0o755)
    assert_wheel_build(
        run_backend(project_directory, "build_wheel", LDSHARED=str(linker_path)), is_compiled=False
    )
    assert log_path.read_text().split() == ["linked", "linked"]


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("STATUS_COUNT: int = '7'\n", id="mypyc_error"),
        pytest.param(
            "def get_count() -> int:\n    return eval('None')  # type: ignore\nget_count()\n",
            id="compiled_import_error",
            marks=requires_compiler,
        ),
    ],
)
def test_wheel_is_pure_if_the_source_only_works_interpreted(project_directory, source):
    (project_directory / "streamproto/_state/machine.py").write_text(source)
    assert_wheel_build(run_backend(project_directory, "build_wheel"), is_compiled=False)


def test_editable_install_is_pure(project_directory):
    with zipfile.ZipFile(run_backend(project_directory, "build_editable")) as wheel:
        names = [*wheel.namelist(), *map(str, project_directory.rglob("*"))]
    assert [name for name in names if name.endswith((".so", ".pyd", ".c"))] == []


def test_compiled_flag_matches_every_listed_module(monkeypatch):
    monkeypatch.chdir(ROOT)
    setup_globals = runpy.run_path("setup.py")
    for pattern in setup_globals["COMPILED_PATTERNS"]:
        assert list((ROOT / "streamproto").glob(pattern)), f"{pattern} matches no module"
    for path in setup_globals["find_compiled_sources"]():
        origin = importlib.util.find_spec(path.removesuffix(".py").replace("/", ".")).origin
        assert origin.endswith(".py") is not streamproto.COMPILED, origin
