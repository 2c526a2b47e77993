"""Recordings keep addresses, and `report --elf` names them."""

import json
import re
from collections import Counter

import pytest
from harness import rtos, stub
from harness.board import Board, assert_unharmed, true_stacks
from harness.firmware import build
from harness.paths import ROOT
from harness.profiles import write_folded
from harness.run import fpprof, parse_folded

RECORDINGS = ROOT / "tests/recordings"
FRAME_RECORDS = ["-fno-omit-frame-pointer"]


def firmware(opt="-O2"):
    return build("shallow.c", "clang", opt=opt, flags=FRAME_RECORDS)


def named(recording, elf, *options):
    return parse_folded(fpprof("report", recording, "--elf", elf, *options).stdout)


def refusal(recording, *elves):
    result = fpprof("report", recording, *(f"--elf={elf}" for elf in elves), status=2)
    assert result.stdout == "" and "hint: " in result.stderr
    return result.stderr


@pytest.fixture(scope="module")
def without_elf(tmp_path_factory):
    """A recording, what its run printed, and the board's truth."""
    path = tmp_path_factory.mktemp("recording") / "run.fpprof"
    with Board(firmware()) as board:
        options = ["--unwind", "fp", "--samples", 30, "--rate", "max", "--save", path]
        live = board.fpprof("sample", *options).stdout
    return path, live, board.report


def test_a_run_without_an_elf_keeps_the_true_pcs_and_halts_no_more(without_elf):
    path, live, report = without_elf
    text = path.read_text()
    pcs = [int(pc, 16) for pc in re.findall(r"^raw \d+ p(\w+)", text, re.M)]
    recorded = [pcs[int(raw)] for raw in re.findall(r"^s (\d+)", text, re.M)]
    assert recorded == [halt["stack"][0]["address"] for halt in report["halts"]]
    assert fpprof("report", path).stdout == live
    assert_unharmed(report)


def test_the_elf_names_it_later(without_elf):
    path, _, report = without_elf
    stacks = named(path, firmware(), "--no-inline")
    leaves = Counter(stack[-1] for stack in stacks.elements())
    assert leaves == Counter(halt["stack"][0]["function"] for halt in report["halts"])
    # Where the leaf has made no frame record, the chain skips its caller.
    truths = set(true_stacks(report))
    assert set(stacks) <= truths | {stack[:-2] + stack[-1:] for stack in truths}


def test_a_saved_copy_has_the_names_and_can_be_named_again(without_elf, tmp_path):
    expected = named(without_elf[0], firmware(), "--save", tmp_path / "named")
    assert parse_folded(fpprof("report", tmp_path / "named").stdout) == expected
    fpprof("report", without_elf[0], "--save", tmp_path / "copy")
    for name in "named", "copy":
        assert named(tmp_path / name, firmware()) == expected
        assert "is not the build that was recorded" in refusal(tmp_path / name, firmware("-O1"))


def test_a_cut_off_recording_is_named_and_still_knows_its_build(without_elf, tmp_path):
    text = without_elf[0].read_text()
    cut = tmp_path / "cut"
    cut.write_text(text[: re.search(r"^s .*\n", text, re.M).end() + 2])
    assert named(cut, firmware()).total() == 1
    assert "is not the build that was recorded" in refusal(cut, firmware("-O1"))


def test_an_elf_that_nothing_vouches_for_is_refused(without_elf, tmp_path):
    bare = tmp_path / "bare"
    bare.write_text(re.sub(r"^firmware .*\n", "", without_elf[0].read_text(), flags=re.M))
    assert "nothing in the recording shows" in refusal(bare, firmware())
    assert "nothing in the recording shows" in refusal(without_elf[0], firmware(), firmware("-O1"))


def test_pc_mode_is_named_later(tmp_path):
    with Board(firmware()) as board:
        board.fpprof("sample", "--mode", "pc", "--samples", 300, "--save", tmp_path / "run")
    stacks = named(tmp_path / "run", firmware(), "--no-inline")
    assert stacks.total() == 300 and stacks.most_common(1)[0][0] == ("checksum",)
    assert board.report["halts"] == []
    assert "the code at 0x" in refusal(tmp_path / "run", firmware("-O1"))


def test_naming_again_gives_the_live_runs_tasks_handlers_and_lines(tmp_path):
    elf = rtos.build("rtos/depths.c", "mps2-an385")
    options = ["--qemu", "mps2-an385", "--samples", 100, "--interrupts", "nested"]
    outputs = ["--elf", elf, "--format", "table", "--lines"]
    live = fpprof("sample", *options, *outputs, "--save", tmp_path / "run").stdout
    assert "[task " in live
    assert fpprof("report", tmp_path / "run", *outputs).stdout == live
    assert "its id differs" in refusal(tmp_path / "run", firmware())


def test_a_trace_is_named_again(tmp_path):
    elf = stub.build("stub/split.c", "trace")
    traced = stub.trace(elf, "--events", 300, "--save", tmp_path / "run")
    assert traced.stacks and named(tmp_path / "run", elf) == traced.stacks


def test_files_without_addresses_are_refused(tmp_path):
    fpprof("report", RECORDINGS / "v1.fpprof", "--save", tmp_path / "copy")
    folded = write_folded(tmp_path / "folded", {"main": 1})
    for path in RECORDINGS / "v1.fpprof", tmp_path / "copy", folded:
        assert "has no addresses for --elf to name" in refusal(path, firmware())


def test_a_function_that_is_named_like_a_marker_stays_a_function():
    text = (RECORDINGS / "v2.fpprof").read_text()
    for content, truncated in (text, 1), (text.replace(',"role":"truncated"', ""), 0):
        table = json.loads(fpprof("report", "--format", "json", input=content).stdout)
        assert table["run"]["truncated"] == truncated
