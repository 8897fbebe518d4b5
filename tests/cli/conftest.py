"""The fixture that runs the CLI in process."""

import pytest

from streamproto.cli import main


@pytest.fixture
def run_cli(tmp_path, capsysbinary, monkeypatch):
    """Return a function that runs the CLI on a file containing `body`: (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(body, *arguments):
        (tmp_path / "capture").write_bytes(body)
        exit_status = main([*arguments, "capture"])
        stdout, stderr = capsysbinary.readouterr()
        return exit_status, stdout.decode(), stderr.decode()

    return run_command
