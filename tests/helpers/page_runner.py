"""Runs the unmarked code blocks of one page, in order and in one namespace.

python -m tests.helpers.page_runner PAGE_NAME INSTALL_DIRECTORY
"""

import doctest
import os
import subprocess
import sys
from pathlib import Path

from .manual import ROOT, read_code_blocks


def run_shell(script, **variables):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": search_path, **variables}
    return subprocess.run(["sh", "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)


def run_python_block(code, namespace):
    """Execute `code`, and call the test functions that it defines."""
    earlier_names = set(namespace)
    exec(code, namespace)
    for name in sorted(namespace.keys() - earlier_names):
        if name.startswith("test_"):
            namespace[name]()


def run_pycon_block(code, namespace, page_name, line_index):
    test = doctest.DocTestParser().get_doctest(code, namespace, page_name, page_name, line_index)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    results = runner.run(test, out=report.append, clear_globs=False)
    assert results.attempted and not results.failed, "".join(report)
    namespace.update(test.globs)


def run_console_block(code):
    for step in code.split("$ ")[1:]:
        command, _, expected_output = step.partition("\n")
        process = run_shell(command)
        assert (process.stdout, process.stderr, process.returncode) == (expected_output, "", 0), process


def run_sh_block(code, install_directory):
    process = run_shell(
        f"set -e\n{code}",
        MAKEFLAGS="n",  # a dry run, because `make test` would recurse
        STREAMPROTO_NO_EXTENSIONS="1",  # package/test_build.py covers compilation
        PIP_TARGET=str(install_directory),
        PIP_NO_DEPS="1",
        PIP_NO_INDEX="1",
        PIP_NO_BUILD_ISOLATION="0",
    )
    assert process.returncode == 0, process.stderr
    assert "pip install" not in code or (install_directory / "streamproto/py.typed").exists()


def run_page(page_name, install_directory):
    namespace = {"__name__": "__main__"}
    for block in read_code_blocks(page_name):
        if block.marker is not None or block.language == "mermaid":
            continue
        match block.language:
            case "python":
                run_python_block(block.code, namespace)
            case "pycon":
                run_pycon_block(block.code, namespace, page_name, block.line_index)
            case "console":
                run_console_block(block.code)
            case "sh":
                run_sh_block(block.code, install_directory)
            case _:
                raise ValueError(f"{page_name}:{block.line_index}: unsupported language {block.language!r}")


if __name__ == "__main__":
    run_page(sys.argv[1], Path(sys.argv[2]))
