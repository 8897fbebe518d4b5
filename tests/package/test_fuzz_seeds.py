"""Replays the fuzzers' seeds, which include every input that has exposed a bug."""

import pytest

from fuzz.targets import TARGETS
from tests.helpers.paths import ROOT

SEEDS = sorted((ROOT / "fuzz/seeds").glob("*/*"))


def test_every_target_has_seeds():
    assert {path.parent.name for path in SEEDS} == TARGETS.keys()


@pytest.mark.parametrize("path", SEEDS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_seed_passes_every_check_of_its_target(path):
    target = TARGETS[path.parent.name]
    for check in target.checks + target.sampled_checks:
        check(path.read_bytes())
