"""The `vectors` command."""

import argparse
import json
from pathlib import Path

from .._util.text import escape_text
from ..errors import UsageError
from ..testing._generation.vectors import generate_vectors
from ._command import MAX_PATH_LENGTH


def run_command(arguments: argparse.Namespace) -> None:
    """Write the vectors and `expected.json`.

    Raises:
        UsageError: A file exists with other content. Nothing has been written.
        OSError: A file cannot be read or written.
    """
    output_directory = Path(arguments.directory)
    vectors = list(generate_vectors(arguments.seed))
    entries = ",\n".join(f"{json.dumps(vector.path)}: {json.dumps(vector.entry)}" for vector in vectors)
    contents = {output_directory / vector.path: vector.body for vector in vectors}
    contents[output_directory / "expected.json"] = f"{{\n{entries}\n}}\n".encode()

    new_paths = []
    for path, content in contents.items():
        if not path.exists(follow_symlinks=False):
            new_paths.append(path)
        elif path.read_bytes() != content:
            raise UsageError(f"{path} exists with other content: remove it, or select another directory")
    for path in new_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(contents[path])
    directory_text = escape_text(str(output_directory), MAX_PATH_LENGTH)
    print(f"{len(vectors)} streams and expected.json are in {directory_text}")
