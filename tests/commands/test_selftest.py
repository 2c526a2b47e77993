"""`fpprof selftest`, against what the virtual board saw."""

import json
import re
import signal
import statistics

import pytest
from harness.board import Board, assert_unharmed, on_board
from harness.chips import build_for_chip
from harness.run import fpprof

FIRST_MEMORY_MAPPED_REGISTER = 0x40000000


def selftest(folder, *arguments, chip="stm32f4", board=(), **options):
    """The checks by name, the written report, and the board's own."""
    path = folder / "report.md"
    result = on_board(build_for_chip("shallow.c", chip), "selftest", "--format", "json",
                      "--report", path, *arguments, board=["--chip", chip, *board], **options)
    checks = {row["check"]: row for row in json.loads(result.stdout)["checks"]}
    return checks, path.read_text(), result.report


def not_passed(checks):
    return {name: row["result"] for name, row in checks.items() if row["result"] != "pass"}


def test_a_sound_board_passes_unharmed_and_its_halts_are_timed(tmp_path):
    checks, text, report = selftest(tmp_path, chip="rp2350")
    assert not_passed(checks) == {}
    assert_unharmed(report)
    assert all(write["address"] >= FIRST_MEMORY_MAPPED_REGISTER for write in report["writes"])
    assert "DPIDR 0x4c013477" in text and "6 packets of 64 bytes" in text

    halts = checks["halts"]["finding"]
    assert "200 samples (0 truncated, 0 failed)" in halts and "probe's clock" in halts
    # The board counts the halting and the resuming packet whole, so its figure is a little more.
    modelled = statistics.median(halt["microseconds"] for halt in report["halts"])
    assert 0.7 * modelled <= int(re.search(r"median (\d+) us", halts)[1]) <= modelled


def test_a_missing_feature_is_only_a_note_also_through_openocd(tmp_path):
    checks, _, report = selftest(tmp_path, chip="stm32g0", via="openocd")
    assert not_passed(checks)["cycle counter"] == "note"
    assert "host's clock" in checks["halts"]["finding"]
    assert report["cores"][0]["state"] == "running"


def test_a_cut_cable_fails_its_check_and_is_in_the_report(tmp_path):
    checks, text, _ = selftest(tmp_path, board=["--fault", "cut-cable@5+0"], status=3)
    assert not_passed(checks) == {"halts": "fail"}
    assert "hint: " in text


def test_ctrl_c_leaves_the_core_running_and_a_report(tmp_path):
    fault = f"signal={signal.SIGINT:d}@5+3"
    checks, text, report = selftest(tmp_path, board=["--fault", fault])
    assert "interrupted" in text and "link" not in checks
    assert_unharmed(report)


def test_it_needs_no_arguments_and_reports_a_missing_probe(tmp_path):
    with Board(build_for_chip("shallow.c", "generic")) as board:
        board.fpprof("selftest", "--probe", "absent", cwd=tmp_path, status=3)
        assert "| attach | fail |" in (tmp_path / "fpprof-selftest.md").read_text()
        board.fpprof("selftest", cwd=tmp_path)
        assert "| block read | note |" in (tmp_path / "fpprof-selftest.md").read_text()
    assert_unharmed(board.report)


@pytest.mark.parametrize("option", [["--qemu", "mps2-an386"], ["--report", "app.elf"]])
def test_wrong_usage_writes_nothing(option, tmp_path):
    elf = build_for_chip("shallow.c", "generic")
    (tmp_path / "app.elf").write_bytes(elf.read_bytes())
    fpprof("selftest", "--elf", "app.elf", *option, cwd=tmp_path, status=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [elf.read_bytes()]


@pytest.mark.parametrize("probe, status", [("dap-rs", 0), ("miscounting", 3)])
def test_a_probe_that_misreports_its_guards_fails(probe, status, tmp_path):
    checks, _, report = selftest(tmp_path, board=["--probe", probe], status=status)
    assert not_passed(checks) == ({"guards": "fail"} if status else {})
    assert_unharmed(report)
