"""The import paths and signatures that users' programs depend on."""

from tests.helpers.paths import ROOT
from tests.helpers.public_api import iterate_api_lines


def test_public_api_matches_recorded_snapshot():
    recorded_lines = (ROOT / "tests/data/public_api.txt").read_text(encoding="utf-8").splitlines()
    assert list(iterate_api_lines()) == recorded_lines
