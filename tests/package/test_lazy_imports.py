"""Behavior under `python -X lazy_imports=all` (PEP 810)."""

import subprocess
import sys

import pytest

from tests.helpers.paths import ROOT

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports require Python 3.15")

PROGRAMS = {
    "read": """
from pathlib import Path
import streamproto
for path in sorted(Path("docs/captures").glob("*.sse")):
    stream = streamproto.ResponseStream(mode="tolerant")
    print([type(event).__name__ for event in stream.read([path.read_bytes()])], stream.result.output)
""",
    "repair": """
from pathlib import Path
from streamproto import parse, repair
print(parse(b"".join(repair([Path("docs/captures/llamacpp-reasoning.sse").read_bytes()]))))
""",
    "websocket": """
from streamproto import Connection
from streamproto.testing import ScriptedServer
connection, server = Connection(), ScriptedServer(["a b"])
turn = connection.create(model="m", input=[{"role": "user", "content": "Hi"}])
server.receive(turn.message)
print([type(event).__name__ for message in server for event in connection.feed(message)], turn.result)
""",
    "frames": """
from streamproto import decode_frame
print(type(decode_frame('{"type":"response.steer","previous_response_id":"r","input":"Stop"}')))
""",
    "user_types": """
from dataclasses import dataclass
from datetime import date
from streamproto.items import FunctionCall
@dataclass
class Booking:
    day: "date"
call = FunctionCall(call_id="call_1", arguments='{"day":"2030-01-31"}')
print(call.reply(call.parse(Booking)))
""",
    "pickle": """
import pickle
from pathlib import Path
from streamproto import parse
print(pickle.loads(pickle.dumps(parse(Path("docs/captures/litellm-calls.sse").read_bytes()))).calls)
""",
    "star_import": """
from streamproto import *
print(sorted(name for name in dir() if not name.startswith("_")))
print(ResponseWriter, decode({"type": "keepalive"}))
""",
    "class_registries": """
from streamproto.events import Event
from streamproto.items import Item, Part
print([sorted(cls._classes_by_type) for cls in (Event, Item, Part)])
""",
    "cli": """
import runpy, sys
sys.argv[1:] = ["check", "docs/captures/hermes-text.sse"]
runpy.run_module("streamproto", run_name="__main__")
""",
}


@pytest.mark.parametrize("program_name", PROGRAMS)
def test_program_output_is_unchanged_with_lazy_imports(program_name):
    def run_program(*options):
        command = [sys.executable, *options, "-c", PROGRAMS[program_name]]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    expected_output = run_program()
    assert expected_output
    assert run_program("-X", "lazy_imports=all") == expected_output
