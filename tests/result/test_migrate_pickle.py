"""docs/examples/migrate_pickle.py, run against the source of release 0.2.0 from the git history."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile

import pytest

from streamproto import Result, UsageError
from tests.helpers.builders import encode_numbered, make_lifecycle_event
from tests.helpers.paths import CAPTURES, ROOT

RELEASE_COMMIT = "095425b"
SCRIPT_PATH = ROOT / "docs/examples/migrate_pickle.py"
ERROR_EVENT = {"type": "error", "status": 429, "headers": {"retry-after": "7"}, "error": {"message": "Slow"}}
CASES = {
    "calls": (CAPTURES["litellm-calls"], "strict"),
    "server_executed_calls": (CAPTURES["hermes-tools"], "tolerant"),
    "repaired_reasoning": (CAPTURES["llamacpp-reasoning"], "repair"),
    "truncated": (CAPTURES["hermes-tools"][:-3000], "tolerant"),
    "failed": (encode_numbered([make_lifecycle_event("created"), ERROR_EVENT]), "tolerant"),
    "no_response": (b"<html>", "tolerant"),
}

# Both releases evaluate this expression, so that each reports the values through its own API.
SUMMARY_EXPRESSION = """{
    "texts": [result.text, result.final_text, result.reasoning, result.explanation],
    "state": [result.outcome, result.partial, result.response_id],
    "output": [item.to_dict() for item in result.output],
    "calls": [call.to_dict() for call in result.calls],
    "input": result.to_input(),
    "usage": result.usage and result.usage.to_dict(),
    "error": result.error and [result.error.message, result.error.status, result.error.retry_after],
    "violations": [[str(violation), violation.count] for violation in result.violations],
}"""
WRITER_PROGRAM = f"""
import json, pathlib, pickle, sys, streamproto
assert not hasattr(streamproto.Result, "to_dict"), "expected release 0.2.0"
result = streamproto.parse(sys.stdin.buffer.read(), mode=sys.argv[1])
pathlib.Path(sys.argv[2]).write_bytes(pickle.dumps(result))
print(json.dumps({SUMMARY_EXPRESSION}))
"""


@pytest.fixture(scope="module")
def run_release(tmp_path_factory):
    """Return a function that runs Python with release 0.2.0 first on its import path."""
    check_commit_command = ["git", "cat-file", "-e", f"{RELEASE_COMMIT}^{{commit}}"]
    if (
        shutil.which("git") is None
        or subprocess.run(check_commit_command, cwd=ROOT, capture_output=True).returncode
    ):
        pytest.skip(f"requires commit {RELEASE_COMMIT}; in a shallow clone, run `git fetch --unshallow`")
    source_directory = tmp_path_factory.mktemp("release")
    archive_path = source_directory / "source.zip"
    # `make test-compiled` runs the tests in a subdirectory of the repository.
    repository = subprocess.check_output(["git", "rev-parse", "--show-toplevel"], cwd=ROOT, text=True).strip()
    subprocess.run(
        ["git", "archive", "-o", archive_path, RELEASE_COMMIT, "streamproto"], cwd=repository, check=True
    )
    with zipfile.ZipFile(archive_path) as archive:
        archive.extractall(source_directory)

    def run_python(*arguments, stdin=b""):
        environment = os.environ | {"PYTHONPATH": str(source_directory)}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, input=stdin, cwd=source_directory, env=environment, capture_output=True
        )

    return run_python


@pytest.mark.parametrize("case_name", CASES)
def test_migrated_result_has_the_values_that_the_release_reported(case_name, run_release, tmp_path):
    body, mode = CASES[case_name]
    pickle_path, json_path = tmp_path / "old.pickle", tmp_path / "new.json"
    writer_process = run_release("-c", WRITER_PROGRAM, mode, pickle_path, stdin=body)
    assert writer_process.returncode == 0, writer_process.stderr
    with pytest.raises(UsageError, match=r"migrate_pickle\.py under 0\.2\.0"):
        pickle.loads(pickle_path.read_bytes())

    migration_process = run_release(SCRIPT_PATH, pickle_path, json_path)
    assert migration_process.returncode == 0, migration_process.stderr
    result = Result.from_dict(json.loads(json_path.read_text(encoding="utf-8")))
    assert eval(SUMMARY_EXPRESSION, {"result": result}) == json.loads(writer_process.stdout)


@pytest.mark.parametrize(
    ("content", "expected_message"), [(pickle.dumps([]), b"expected a Result"), (b"{}", b"cannot load")]
)
def test_migration_rejects_other_files_and_writes_nothing(content, expected_message, run_release, tmp_path):
    pickle_path, json_path = tmp_path / "old.pickle", tmp_path / "new.json"
    pickle_path.write_bytes(content)
    migration_process = run_release(SCRIPT_PATH, pickle_path, json_path)
    assert (migration_process.returncode, json_path.exists()) == (2, False)
    assert expected_message in migration_process.stderr
