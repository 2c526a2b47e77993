"""The benchmarks' own arithmetic: a published figure counts what the user sees."""

import importlib.util

import pytest
from harness.paths import ROOT
from harness.unwinding import Build


def load(path):
    specification = importlib.util.spec_from_file_location("tool", ROOT / "tools" / path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.mark.parametrize("kept", [0, 1])
def test_stacks_that_are_missing_are_not_exact(kept):
    halts = load("bench/halts.py")

    def lose_output(board, workload, samples):
        stack = halts.run_fpprof(board, workload, samples).split(" ")[0]
        return f"{stack} 1\n" * kept

    method = halts.Method("lossy", 20, lose_output)
    row = halts.describe(method, halts.measure(method, halts.SHALLOW, "debugprobe"))
    assert row.endswith(f"| {kept}/20 |")


def test_a_halt_whose_sample_is_dropped_counts_towards_the_mean():
    halts = load("bench/halts.py")
    result = halts.Result([{"microseconds": 300}] * 3, samples=2, inexact=0)
    assert result.mean("microseconds") == 450


def test_a_halt_goal_is_missed_by_any_margin():
    halts = load("bench/halts.py")
    result = halts.Result([{"microseconds": 701, "waits": 2}], samples=1, inexact=0)
    verdicts = result.against(halts.Goal(mean_ms=0.70, median_waits=2))
    assert [is_met for is_met, _ in verdicts] == [False, True]


def test_never_saved_is_truncated_and_dwarf_is_judged_where_it_has_cfi():
    def result(dwarf_exact):
        auto = {"exact": 90, "never_saved": 10, "truncated": 0, "wrong": 0}
        dwarf = {**auto, "exact": dwarf_exact, "never_saved": 0, "truncated": 100 - dwarf_exact}
        return {"samples": 100, "fp": auto, "dwarf": dwarf, "auto": auto}

    build = Build("varied.c", "gcc", "m0", "-O2")
    results = {build: result(80), build._replace(debug=False): result(0)}
    total = load("accuracy/matrix.py").summary(results).splitlines()[-1]
    assert total.endswith("| 80.00 / 20.00 / 0 | 90.00 / 10.00 / 0 | 90.00 |")
