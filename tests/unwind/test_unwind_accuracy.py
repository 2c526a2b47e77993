"""A part of `make accuracy`'s matrix, in which each compiler, core and option appears."""

import pytest
from harness.unwinding import Build, avoidably_truncated_share, judge_build

SAMPLES = 6000

C_BUILDS = [
    Build("varied.c", "gcc", "m0", "-Os", debug=False),
    Build("varied.c", "gcc", "m0", "-O2", frame_pointer=True),
    Build("varied.c", "gcc", "m4f", "-O2"),
    Build("varied.c", "gcc", "m33", "-O0", frame_pointer=True),
    Build("varied.c", "clang", "m0", "-O2", frame_pointer=True),
    Build("varied.c", "clang", "m0", "-O0", debug=False),
    Build("varied.c", "clang", "m4f", "-Oz", debug=False),
    Build("varied.c", "clang", "m33", "-Os", frame_pointer=True, extra=("-flto",)),
]


@pytest.mark.parametrize("build", C_BUILDS, ids=str)
def test_c_is_exact_where_the_other_methods_are_not(build):
    result = judge_build(build, SAMPLES)
    assert result["auto"]["examples"] == {}
    assert result["auto"]["exact"] == SAMPLES
    assert result["fp"]["wrong"] == result["fp"]["broken_promises"] == 0
    assert result["fp"]["exact"] < SAMPLES and result["dwarf"]["exact"] < SAMPLES

    in_libraries = sum(count for name, count in result["leaves"].items() if name.startswith("_"))
    assert in_libraries > 0.1 * SAMPLES and result["in_handlers"] > 0.02 * SAMPLES


@pytest.mark.parametrize(
    "build",
    [Build("objects.cpp", "gcc", "m0", "-O2"), Build("objects.cpp", "clang", "m4f", "-Os")],
    ids=str,
)
def test_cpp_keeps_its_callers_when_a_throw_overwrites_the_return_address(build):
    result = judge_build(build, SAMPLES)
    assert result["auto"]["wrong"] == 0 and avoidably_truncated_share(result) <= 0.001
    assert "unwind_phase2" in result["leaves"]
    assert "never_saved in _Unwind_RaiseException" not in result["auto"]["places"]
    assert result["auto"]["never_saved"] < 0.015 * SAMPLES
