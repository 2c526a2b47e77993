"""Every kind of CMSIS-DAP probe that the virtual board knows."""

import json

import pytest
from harness.board import Board, assert_unharmed, sample, true_stacks, untrue
from harness.chips import PROBES, build_for_chip
from harness.firmware import build


@pytest.mark.parametrize("probe", PROBES)
def test_the_probe_gives_true_stacks_after_a_killed_client(probe):
    board = ["--probe", probe, "--stale-replies", "--tar-wrap", 1024]
    result = sample(build("layouts.c"), 30, board=board)
    assert result.stacks == true_stacks(result.report)
    assert (result.stats["samples"], result.stats["faults"]) == (30, 0)
    assert_unharmed(result.report)


@pytest.mark.parametrize("probe", ["daplink-hid", "daplink-hid-control", "edbg"])
def test_a_hid_probe_is_given_back_to_the_kernel(probe):
    assert sample(build("shallow.c"), 1, board=["--probe", probe]).report["kernel_driver"]


def test_a_probe_too_old_for_swd_sequence_reaches_a_multidrop_chip():
    board = ["--probe", "edbg", "--chip", "rp2040"]
    result = sample(build_for_chip("shallow.c", "rp2040"), 5, board=board)
    assert result.stacks == true_stacks(result.report)


def test_list_shows_each_probe_as_probe_selects_it():
    elf = build("shallow.c")
    with Board(elf, *(word for probe in PROBES for word in ("--probe", probe))) as board:
        listed = json.loads(board.fpprof("list", "--format", "json").stdout)["probes"]
        listed.sort(key=lambda probe: probe["serial"])
        board.fpprof("sample", "--elf", elf, "--samples", 1, "--probe", listed[0]["probe"])
    assert [probe["serial"] for probe in listed] == [f"SIM{n + 1:04}" for n in range(len(PROBES))]
    version_1 = {name for name, probe in zip(PROBES, listed) if probe["protocol"].endswith("v1")}
    assert version_1 == {"daplink-hid", "daplink-hid-control", "edbg", "nedbg"}
    assert len(board.report["halts"]) == 1


@pytest.mark.parametrize("selector", ["SIM0001", "1fc9:0143", "1FC9:0143:SIM0001"])
def test_a_selector_picks_one_of_several(selector):
    board = ["--probe", "mcu-link", "--probe", "debugprobe"]
    assert sample(build("shallow.c"), 2, "--probe", selector, board=board).stacks.total() == 2


def test_the_clock_is_lowered_until_the_link_is_clean():
    result = sample(build("shallow.c"), 10, board=["--max-khz", 1500])
    assert 500 <= result.report["khz"] <= 1500
    assert result.stacks == true_stacks(result.report)


def test_speed_sets_the_clock():
    assert sample(build("shallow.c"), 1, "--speed", 4000).report["khz"] == 4000


def test_a_probe_with_a_clock_times_the_halts():
    timed = sample(build("shallow.c"), 50)
    modelled = sum(halt["microseconds"] for halt in timed.report["halts"]) / 1e6
    # The probe's two stamps leave out the parts of the first and last packets that lie outside.
    assert timed.stats["halts_timed"] and 0.7 < timed.stats["halted_seconds"] / modelled <= 1


@pytest.mark.parametrize("probe", ["daplink", "kitprog3"], ids=["stopped clock", "no clock"])
def test_the_host_estimates_the_halts_for_a_probe_that_cannot_time_them(probe):
    untimed = sample(build("shallow.c"), 5, board=["--probe", probe])
    assert not untimed.stats["halts_timed"] and "estimate" in untimed.stderr


def test_a_clock_that_wraps_early_adds_no_hours_to_the_halts():
    result = sample(build("shallow.c"), 50, board=["--probe", "daplink-false-size"])
    assert result.stats["halts_timed"] and 0 < result.stats["halted_seconds"] < 1000


def test_guards_are_used_and_exact_on_a_probe_that_counts_a_failed_transfer():
    result = sample(build("twin_paths.c"), 80, board=["--probe", "dap-rs"])
    assert result.stacks == true_stacks(result.report)
    # Fewer than it takes to read through the frames.
    assert min(halt["transfers"] for halt in result.report["halts"]) < 60


@pytest.mark.parametrize("probe", ["orbtrace", "free-dap"])
def test_a_probe_whose_matches_are_broken_works_without_guards(probe):
    result = sample(build("twin_paths.c"), 20, board=["--probe", probe])
    assert result.stacks == true_stacks(result.report)
    assert_unharmed(result.report)


def test_a_clock_that_is_only_claimed_is_not_used():
    result = sample(build("shallow.c"), 5, board=["--probe", "false-clock"])
    assert result.stacks == true_stacks(result.report) and not result.stats["halts_timed"]


@pytest.mark.parametrize("probe", ["dap-rs", "orbtrace"])
@pytest.mark.parametrize("kind", ["fault", "parity", "lost-ack"])
def test_a_probe_that_counts_otherwise_survives_faults_all_through_a_sample(probe, kind):
    faults = [word for n in range(20) for word in ("--fault", f"{kind}@{2 * n + 2}+{3 * n}")]
    result = sample(build("twin_paths.c"), 45, board=["--probe", probe, *faults])
    assert result.stats["faults"] > 0 and not untrue(result.stacks, result.report)
    assert_unharmed(result.report)
