"""The manual's pages, code blocks and programs."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
# The API reference is not among these: its code blocks are signatures.
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
REFERENCE_DIRECTORY = ROOT / "docs/reference"
EXAMPLES_DIRECTORY = ROOT / "docs/examples"

_CODE_BLOCK = re.compile(
    r"^(?:<!-- (?P<marker>server|excerpt): (?P<name>.+?) -->\n)?"
    r"```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$",
    re.MULTILINE,
)


class CodeBlock(NamedTuple):
    """A fenced block. `marker` is `server` for commands that never exit, or `excerpt` for example code."""

    marker: str | None
    name: str | None
    language: str
    code: str
    line_index: int


def read_code_blocks(page_name):
    text = PAGES[page_name].read_text(encoding="utf-8")
    return [
        CodeBlock(**match.groupdict(), line_index=text.count("\n", 0, match.start("code")))
        for match in _CODE_BLOCK.finditer(text)
    ]


def read_programs():
    """Return the name and source of each `docs/examples/NAME_client.py`."""
    programs = []
    for path in sorted(EXAMPLES_DIRECTORY.glob("*_client.py")):
        name = path.stem.removesuffix("_client").replace("_", "-")
        programs.append((name, path.read_text(encoding="utf-8")))
    return programs


PROGRAMS = dict(read_programs())
