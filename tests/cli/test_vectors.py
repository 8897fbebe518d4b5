"""The `vectors` command."""

import json
import subprocess
import sys

import pytest

from streamproto import ProtocolError, parse
from streamproto.cli import main
from streamproto.testing import SERVERS
from tests.helpers.parameters import BODY_RULES
from tests.helpers.paths import ROOT


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}


def get_strict_result(body):
    try:
        parse(body)
    except ProtocolError:
        return "raises"
    return "passes"


@pytest.mark.parametrize("seed", ["0", "1"])
def test_reader_agrees_with_expected_result_of_each_vector(tmp_path, seed):
    assert main(["vectors", str(tmp_path), "--seed", seed]) == 0
    entries = json.loads((tmp_path / "expected.json").read_text())
    assert len(entries) == len(list(tmp_path.rglob("*.sse"))) > 300
    assert {entry.get("server") or entry["rule"] for entry in entries.values()} == {*SERVERS, *BODY_RULES}
    for name, entry in entries.items():
        body = (tmp_path / name).read_bytes()
        result = parse(body, mode="tolerant")
        calls = [{"name": call.name, "arguments": call.arguments} for call in result.calls]
        actual = {"outcome": result.outcome, "text": result.text, "calls": calls}
        assert entry == entry | actual | {"strict": get_strict_result(body)}, name


def test_vectors_are_identical_in_process_without_extras(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['hypothesis', 'jsonschema', 'starlette']))\n"
        "from streamproto.cli import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", program, "vectors", tmp_path / "a"], cwd=ROOT, check=True)
    main(["vectors", str(tmp_path / "b")])
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")


def test_vectors_writes_nothing_if_file_has_other_content(tmp_path, capsys):
    (tmp_path / "expected.json").write_text("unrelated")
    assert main(["vectors", str(tmp_path)]) == 2
    assert "exists with other content" in capsys.readouterr().err
    assert list(read_files(tmp_path).values()) == [b"unrelated"]


def test_vectors_can_be_written_again_only_with_same_seed(tmp_path):
    assert [main(["vectors", str(tmp_path), "--seed", seed]) for seed in "001"] == [0, 0, 2]
