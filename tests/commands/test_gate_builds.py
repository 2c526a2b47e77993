"""The gate on real builds. Few samples, and so a wide share threshold; `make bench` has more."""

import pytest
from harness.gate import TARGETS, changes, compare, record

SAMPLES = 300


@pytest.mark.long
@pytest.mark.parametrize("target", TARGETS)
def test_only_slower_builds_fail_and_only_the_slower_function_is_named(target, tmp_path):
    base = record(target, {}, SAMPLES, tmp_path / "base")
    for name, change in changes(slower_encode=2500).items():
        new = record(target, change.turns, SAMPLES, tmp_path / "new")
        verdict = compare(base, new, "--share-threshold", 18)
        assert (verdict.status, verdict.blamed) == (change.status, list(change.blamed)), name
        assert verdict.percent == pytest.approx(change.true_percent(), rel=0.02, abs=0.01), name
