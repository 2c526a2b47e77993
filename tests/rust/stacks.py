"""Rust firmware on the virtual board."""

import pytest
from harness import rust
from harness.inlined import sample_inlined
from harness.run import fpprof, share
from harness.unwinding import judge

PROFILES = {
    "debug": [],
    "release": ["-O", "-Csymbol-mangling-version=v0"],
    "tiny-lto": ["-Copt-level=z", "-Clto=fat"],
}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("cpu", rust.TARGETS)
def test_the_unwinder_agrees_with_the_shadow_stack(cpu, profile):
    result = judge(rust.build(cpu, PROFILES[profile]), cpu, "--samples", 100_000)
    auto = result["auto"]
    assert auto["exact"] + auto["never_saved"] == result["samples"] == 100_000, auto
    assert result["in_handlers"] > 0 and len(result["leaves"]) > 20


@pytest.mark.parametrize("cpu, profile", zip(rust.TARGETS, PROFILES))
def test_sampled_stacks_have_the_true_names_and_inlined_frames(cpu, profile):
    elf = rust.build(cpu, PROFILES[profile])
    stacks, truth = sample_inlined(elf, 1500, board=["--cpu", cpu])
    assert stacks - truth == {}
    assert sum(stacks.values()) == 1500
    assert share(stacks, "[interrupt]") > 0
    for task in ("log_task", "sort_task", "math_task"):
        assert any(frame.startswith(f"app::{task}::") for stack in stacks for frame in stack)


@pytest.mark.parametrize("cpu", rust.TARGETS)
def test_check_finds_no_fault_and_sees_the_junk_in_r7(cpu):
    assert "does not zero r7" in fpprof("check", "--elf", rust.build(cpu, ["-O"])).stdout


@pytest.mark.parametrize("cpu", ["m0", "m4f"])
def test_the_r7_walk_on_rust_passes_the_compilers_helpers(cpu):
    elf = rust.build(cpu, ["-O", "-Cforce-frame-pointers=yes"])
    fp = judge(elf, cpu, "--samples", 6000, "--gap", 53)["fp"]
    assert fp["wrong"] == fp["broken_promises"] == 0
    assert fp["exact"] >= 0.99 * 6000, fp["places"]
