"""`fpprof sample` on the virtual board, over USB and through OpenOCD."""

import json
import os
import shutil
import statistics
from xml.etree import ElementTree

import pytest
from harness.board import (
    Board, assert_share, assert_unharmed, by_address, on_board, sample, true_stacks, untrue,
)
from harness.firmware import build
from harness.paths import FPPROF, ROOT
from harness.run import parse_folded, run, share

DEMO = sorted((ROOT / "tools" / "demo").glob("*.c"))
SPLIT = {"clean_audio": 0.6, "spot_keyword": 0.3, "send_telemetry": 0.1}
FLAMEGRAPH = shutil.which("flamegraph.pl") or "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
FRAME_RECORDS = ["-fno-omit-frame-pointer"]
BOTH_WAYS = pytest.mark.parametrize("via", ["usb", "openocd"])


def walkable(true_stack):
    """A bare walk skips the caller of a function that has no frame record at that moment."""
    return {true_stack, true_stack[:-2] + true_stack[-1:]}


@pytest.mark.parametrize("via, samples", [("usb", 600), ("openocd", 300)])
def test_the_demo_gives_true_stacks_and_its_known_split(via, samples):
    result = sample(build(DEMO), samples, via=via)
    assert result.stacks.total() == result.stats["samples"] == samples
    assert (result.stats["truncated"], result.stats["failed"]) == (0, 0)
    assert not untrue(result.stacks, result.report)
    for job, true_share in SPLIT.items():
        assert_share(share(result.stacks, job), true_share, samples)


def test_stacks_through_newlib_recursion_and_large_frames_are_true():
    elf = build("varied.c")
    result = sample(elf, 300)
    assert by_address(result.stacks, elf) == by_address(true_stacks(result.report), elf)
    assert share(result.stacks, "snprintf") > 0 and share(result.stacks, "qsort") > 0


@pytest.mark.parametrize("place", ["root", "nested"])
def test_stacks_in_handlers_are_true(place):
    elf = build("handlers.c")
    result = sample(elf, 100, "--interrupts", place)
    truth = true_stacks(result.report, nested=place == "nested")
    assert result.stacks == truth
    assert share(result.stacks, "IRQ0_Handler") > 0.1


def test_flamegraph_pl_draws_the_output():
    folded = on_board(build(DEMO), "sample", "--samples", 100, "--rate", "max").stdout
    picture = ElementTree.fromstring(run(["perl", FLAMEGRAPH], input=folded).stdout)
    titles = [title.text for title in picture.iter("{http://www.w3.org/2000/svg}title")]
    count = round(100 * share(parse_folded(folded), "clean_audio"))
    assert f"clean_audio ({count} samples, {count}.00%)" in titles
    assert any(title.startswith("low_pass ") for title in titles), "an inlined function"


@pytest.mark.parametrize("junk_r7", [False, True])
def test_the_frame_pointer_walk_gives_whole_stacks(junk_r7):
    elf = build(DEMO, "clang", flags=FRAME_RECORDS, junk_r7=junk_r7)
    result = sample(elf, 150, "--unwind", "fp")
    assert result.stats["truncated"] == 0
    assert {stack[0] for stack in result.stacks} <= {"Reset_Handler", "[interrupt]"}
    in_thread_mode = {stack for stack in result.stacks if stack[-1] != "SysTick_Handler"}
    assert in_thread_mode <= set(true_stacks(result.report))
    assert result.report["stray_reads"] == []


def test_the_frame_pointer_walk_needs_no_elf():
    elf = build("shallow.c", "clang", flags=FRAME_RECORDS)
    with Board(elf) as board:
        output = board.fpprof("sample", "--unwind", "fp", "--samples", 20, "--rate", "max").stdout
    truths = (
        tuple(f"{frame['address']:#010x}" for frame in reversed(halt["stack"]))
        for halt in board.report["halts"]
    )
    stacks = parse_folded(output)
    assert stacks.total() == 20 and set(stacks) <= set().union(*map(walkable, truths))


@pytest.mark.parametrize("options", [["--tar-wrap", 1024], ["--holes-read-zero"]])
def test_large_frames_come_out_right_on_an_awkward_bus(options):
    result = sample(build("layouts.c"), 120, board=options)
    assert result.stacks == true_stacks(result.report)
    assert result.report["stray_reads"] == []


@pytest.mark.parametrize("probe", ["debugprobe", "mcu-link"])
def test_predictions_neither_mix_up_layouts_nor_hide_a_rare_path(probe):
    result = sample(build("layouts.c"), 400, board=["--probe", probe])
    assert result.stacks == true_stacks(result.report)
    assert result.stats["failed"] == 0

    leaves = [halt["stack"] for halt in result.report["halts"] if len(halt["stack"]) == 5]
    assert {stack[1]["function"] for stack in leaves} >= {"inner_small", "inner_large"}
    assert len({stack[0]["sp"] for stack in leaves if stack[0]["function"] == "leaf"}) == 1
    functions = result.report["cores"][0]["functions"]
    leaf, descend = functions["leaf"], functions["descend"]
    rare = descend["instructions"] + leaf["instructions"] * (descend["calls"] / 41) / leaf["calls"]
    total = sum(function["instructions"] for function in functions.values())
    assert_share(share(result.stacks, "descend"), rare / total, 400)


def test_a_shallow_sample_never_waits_twice_and_usually_not_at_all():
    report = sample(build("shallow.c"), 100).report
    assert max(halt["waits"] for halt in report["halts"]) <= 1
    assert statistics.median(halt["waits"] for halt in report["halts"]) == 0
    assert_unharmed(report)


def test_the_summary_warns_of_a_rate_out_of_reach():
    result = on_board(build("shallow.c"), "sample", "--rate", 100000, "--duration", "300ms")
    assert "not the 100000 Hz asked for" in result.stderr


@BOTH_WAYS
def test_reset_starts_the_firmware_afresh(via):
    result = sample(build("shallow.c"), 5, "--reset", board=["--halted"], via=via)
    assert result.report["cores"][0]["functions"]["main"]["calls"] == 2
    assert (result.report["resets"], result.stats["resets"]) == (1, 0)
    assert result.report["cores"][0]["state"] == "running"


@BOTH_WAYS
def test_a_halted_core_is_left_alone_unless_told_to_resume(via):
    elf = build("shallow.c")
    refused = on_board(elf, "sample", board=["--halted"], via=via, status=3)
    assert "is halted" in refused.stderr and "--resume" in refused.stderr
    assert refused.report["cores"][0]["state"] == "halted"
    resumed = sample(elf, 5, "--resume", board=["--halted"], via=via)
    assert resumed.stacks.total() == 5
    assert resumed.report["cores"][0]["state"] == "running"


@BOTH_WAYS
def test_the_wrong_elf_is_refused_unless_told_not_to_verify(via):
    arguments = ["sample", "--elf", build("shallow.c", opt="-Os"), "--samples", 3]
    with Board(build("shallow.c")) as board, board.reach(via) as target:
        refusal = board.fpprof(*arguments, *target, status=2)
        assert "does not run" in refusal.stderr and "--no-verify" in refusal.stderr
        assert refusal.stdout == ""
        assert parse_folded(board.fpprof(*arguments, *target, "--no-verify").stdout).total() == 3


@pytest.mark.parametrize(
    "board, arguments, status, words",
    [
        (["--probe", "none"], [], 3, ["no debug probe", "--openocd", "--qemu"]),
        (["--probe", "daplink", "--probe", "edbg"], [], 2, ["SIM0001", "SIM0002", "--probe"]),
        ([], ["--probe", "1234"], 3, ["no probe matches", "SIM0001"]),
        (["--disconnected"], [], 3, ["no target answers", "SWDIO"]),
        (["--chip", "nrf52", "--locked"], [], 3, ["locked against debugging"]),
        (["--max-khz", 1000], ["--speed", 8000], 3, ["lower --speed"]),
        ([], ["--core", 1], 3, ["no core 1"]),
    ],
)
def test_a_target_out_of_reach_gets_a_cause_and_a_next_step(board, arguments, status, words):
    result = on_board(build("shallow.c"), "sample", *arguments, board=board, status=status)
    assert [word for word in [*words, "hint: "] if word not in result.stderr] == []
    assert result.stdout == ""
    assert_unharmed(result.report)


def test_a_probe_without_permission_is_named():
    # Root would open it anyway.
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    elf = build("shallow.c")
    with Board(elf, "--denied") as board:
        refusal = board.run([*powerless, FPPROF, "sample", "--elf", elf], status=3).stderr
        listing = board.run([*powerless, FPPROF, "list", "--format", "json"]).stdout
    assert "no permission" in refusal and "Debug Probe" in refusal and "udev" in refusal
    assert [probe["accessible"] for probe in json.loads(listing)["probes"]] == [False]


def test_a_probe_in_use_is_left_to_its_user():
    elf = build("shallow.c")
    with Board(elf) as board, board.openocd() as openocd:
        refusal = board.fpprof("sample", "--elf", elf, status=3).stderr
        board.fpprof("sample", "--elf", elf, "--openocd", openocd.port, "--samples", 1)
    assert "in use" in refusal and "--openocd" in refusal
