"""The import graph: layers, I/O modules and lazily loaded modules."""

import ast
import graphlib
import importlib
import re
import subprocess
import sys

import pytest

from tests.helpers.paths import CAPTURES, ROOT
from tests.helpers.sources import SOURCE_PATHS

IO_MODULES = {"asyncio", "http", "select", "selectors", "socket", "ssl", "subprocess", "urllib.request"}
TRANSPORT_MODULES = {
    *("aiohttp", "anyio", "fastapi", "h11", "httpx", "httpx2", "openai", "requests"),
    *("starlette", "uvicorn", "valkey", "websockets", "wsproto"),
}
IO_PACKAGES = {"streamproto.cli", "streamproto.contrib"}


def is_in_packages(module_name, package_names):
    return any(f"{module_name}.".startswith(f"{package_name}.") for package_name in package_names)


def find_runtime_imports(name):
    """Return the names of the modules that the module `name` imports at run time."""
    path = SOURCE_PATHS[name]
    imported_names = set()
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [
        node for node in tree.body if getattr(getattr(node, "test", None), "id", "") != "TYPE_CHECKING"
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported_names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule_name = f"{base}.{alias.name}"
                imported_names.add(submodule_name if submodule_name in SOURCE_PATHS else base)
    return imported_names


def test_imports_follow_documented_layers_and_have_no_cycle():
    table = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("\n## ")[1]
    rows = re.findall(r"^\| [\w ]+ \| (`.*?) \|", table, re.MULTILINE)
    layers = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(\w+)`", row)}
    modules = SOURCE_PATHS.keys() - {"streamproto", "streamproto.__main__"}
    assert {name.split(".")[1] for name in modules} == set(layers)
    graph = {name: find_runtime_imports(name) & SOURCE_PATHS.keys() for name in modules}
    for name, imported in graph.items():
        assert not imported & {"streamproto", "streamproto.cli"}, name
        assert all(
            layers[imported_name.split(".")[1]] <= layers[name.split(".")[1]] for imported_name in imported
        ), name
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError for an import cycle


def test_star_import_loads_no_io_module():
    program = (
        "import sys; before = set(sys.modules); from streamproto import *; print(*set(sys.modules) - before)"
    )
    loaded_modules = set(
        subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    )
    assert {"streamproto._client.http.stream", "streamproto.server"} <= loaded_modules
    assert not loaded_modules & (IO_MODULES | TRANSPORT_MODULES | IO_PACKAGES | {"hypothesis"})


NON_READING_MODULES = re.compile(
    r"cattrs|json|streamproto\.(cli|contrib|frames.*|server|testing|_client\.(conversation|websocket).*"
    r"|_repair|_structuring|_writer|_client\.(accumulator.*|http\.\w*repair\w*)"
    r"|_codec\.(api|client_frames|messages)|_result\.(input_\w+|restoration|snapshot)|_state\.stored)"
)


@pytest.mark.parametrize("mode", ["strict", "tolerant"])
def test_parse_loads_no_writer_or_websocket_module(mode):
    program = f"""
import sys, streamproto
result = streamproto.parse(sys.stdin.buffer.read(), mode={mode!r})
assert result.calls and result.output and result.usage and result.text is not None
print(*sys.modules)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=ROOT, input=CAPTURES["litellm-calls"]
    )
    assert list(filter(NON_READING_MODULES.fullmatch, output.decode().split())) == []


def test_dir_lists_lazily_imported_names_without_importing_them():
    program = """
import sys, streamproto
assert set(streamproto.__all__) <= set(dir(streamproto))
assert not hasattr(streamproto, "Conection") and "streamproto._client.websocket" not in sys.modules
assert streamproto.frames.CreateFrame is streamproto.CreateFrame
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


SANS_IO_MODULE_NAMES = sorted(
    name for name in SOURCE_PATHS if not is_in_packages(name, IO_PACKAGES | {"streamproto.__main__"})
)


@pytest.mark.parametrize("name", SANS_IO_MODULE_NAMES)
def test_module_outside_contrib_and_cli_does_no_io(name):
    forbidden_packages = IO_MODULES | TRANSPORT_MODULES | IO_PACKAGES | {"os", "pathlib", "threading"}
    imported_names = find_runtime_imports(name)
    assert not {imported for imported in imported_names if is_in_packages(imported, forbidden_packages)}
    assert not re.search(r"(?<![\w.])(open|print)\(", SOURCE_PATHS[name].read_text(encoding="utf-8"))
