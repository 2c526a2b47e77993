"""Firmware that logs through RTT is profiled without waiting, and its log arrives whole."""

import os
import pty

import pytest
from harness.board import Board, assert_unharmed, on_board, sample, untrue
from harness.chips import build_for_chip
from harness.firmware import build, symbols
from harness.remote import on_qemu, qemu_firmware, qemu_server
from harness.run import fpprof

NOISE_BYTES = 1500
NOISE = f"LOG=noise(0, {NOISE_BYTES})"
LINES = [f"grüß {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
UNTIL_DONE = ["sample", "--duration", "inf"]
READ_OFFSET = 24 + 16
DFSR, DEMCR = 0xE000ED30, 0xE000EDFC


def noise(count):
    return bytes(i * i * 2654435761 >> 24 & 255 if i % 64 < 48 else 0 for i in range(1, count + 1))


def firmware(*macros, chip="generic"):
    return build_for_chip("logs.c", chip, flags=[f"-D{macro}" for macro in macros])


def shown_lines(stderr):
    return [line for line in stderr.splitlines() if not line.startswith(("fpprof: ", "hint: "))]


def written(report):
    return {write["address"] for write in report["writes"]} - {DFSR, DEMCR}


@pytest.mark.parametrize(
    "via, chip, probe",
    [
        ("usb", "rp2040", "debugprobe"),
        ("usb", "stm32h7", "stlink-v3"),
        ("usb", "stm32h7", "jlink"),
        ("openocd", "stm32h7", "debugprobe"),
        pytest.param("usb", "stm32h7", "stlink-v2-j29", marks=pytest.mark.long),
        pytest.param("usb", "stm32h7", "daplink-hid", marks=pytest.mark.long),
    ],
)
def test_the_bytes_arrive_whole_and_in_order(via, chip, probe, tmp_path):
    log = tmp_path / "log"
    log.write_text("an older log")
    board = ["--chip", chip, "--probe", probe]
    result = on_board(firmware(NOISE, "EXITS", chip=chip), *UNTIL_DONE, "--rtt", log, via=via,
                      board=board)
    assert log.read_bytes() == noise(NOISE_BYTES)
    assert shown_lines(result.stderr) == []


@pytest.mark.parametrize(
    "probe",
    [
        "debugprobe",
        pytest.param("stlink-v3", marks=pytest.mark.long),
        pytest.param("jlink", marks=pytest.mark.long),
    ],
)
def test_the_bytes_survive_link_errors_at_every_position(probe, tmp_path):
    """With so few samples the traffic is the reader's, and a prime step meets all its parts."""
    kinds = ["fault", "parity", "lost-link", "lost-ack", "stall", "short-reply"]
    faults = [f"--fault={kinds[turn % len(kinds)]}@1+{211 * turn}" for turn in range(60)]
    elf, log = firmware("LOG=noise(0, 6000)", "EXITS"), tmp_path / "log"
    result = on_board(elf, *UNTIL_DONE, "--rate", 10, "--rtt", log,
                      board=["--probe", probe, *faults])
    assert result.report["faults_injected"] == len(faults)
    assert log.read_bytes() == noise(6000)


def test_the_bytes_survive_a_bus_that_is_dead_in_sleep(tmp_path):
    elf, log = firmware("LOG=noise_between_naps(600)", "EXITS"), tmp_path / "log"
    on_board(elf, *UNTIL_DONE, "--no-verify", "--rtt", log, board=["--sleep-reads-zero"])
    assert log.read_bytes() == noise(600)


def test_the_log_starts_again_after_each_reset(tmp_path):
    """The firmware has a new ring within a round trip, and logs into it a few later."""
    elf, log = firmware(f"LOG=(work(5000), noise(0, {NOISE_BYTES}))", "EXITS"), tmp_path / "log"
    resets = [f"--fault=reset@1+{613 * turn}" for turn in range(1, 13)]
    result = on_board(elf, *UNTIL_DONE, "--rate", 20, "--rtt", log, board=[*resets, "--gap", 2000])
    assert result.report["resets"] == len(resets)
    whole, places = noise(NOISE_BYTES), {0}
    for byte in log.read_bytes():
        places = {at + 1 for at in places | {0} if at < len(whole) and whole[at] == byte}
        assert places
    assert NOISE_BYTES in places and len(log.read_bytes()) > NOISE_BYTES


def test_passes_go_on_while_the_log_is_read(tmp_path):
    elf, log = firmware("LOG=noise_in_passes()"), tmp_path / "log"
    on_board(elf, "sample", "--from", "done", "--until", "done", "--passes", 20, "--rtt", log)
    assert len(log.read_bytes()) >= 400 and (noise(20) * 100000).startswith(log.read_bytes())


def test_draining_takes_no_halt_and_writes_only_the_read_offset(tmp_path):
    elf, log = firmware(NOISE), tmp_path / "log"
    result = on_board(elf, "sample", "--mode", "pc", "--rate", 200, "--samples", 60, "--rtt", log)
    assert len(log.read_bytes()) > 200 and noise(NOISE_BYTES).startswith(log.read_bytes())
    assert result.report["halts"] == []
    assert written(result.report) == {symbols(elf)["_SEGGER_RTT"] + READ_OFFSET}
    assert_unharmed(result.report)


def test_draining_happens_outside_the_halts_of_samples():
    elf = firmware("LOG=noise(0, -1)")
    drained, alone = sample(elf, 40), sample(firmware("LOG=noise(0, -1)", "MODE=RTT_SKIP"), 40)
    offsets = [write for write in drained.report["writes"] if write["address"] < DFSR]
    assert offsets and all(write["state"] == "running" for write in offsets)
    assert not untrue(drained.stacks, drained.report)
    for measure in ("waits", "transfers"):
        medians = [sorted(halt[measure] for halt in run.report["halts"])[20]
                   for run in (drained, alone)]
        assert medians[0] <= medians[1]
    assert "filled up" in drained.stderr
    assert written(alone.report) == set() and "RTT" not in alone.stderr


def test_by_default_text_is_shown_as_text_and_binary_data_is_not():
    stderr = on_board(firmware("LOG=two_channels()", "EXITS"), *UNTIL_DONE).stderr
    assert shown_lines(stderr) == [*LINES, "0;title\ufffd unfinished"]
    assert "draining RTT channel 0" in stderr and "draining RTT channel 2" in stderr
    assert "500 bytes of binary data from RTT channel 2" in stderr


def test_a_defmt_channel_is_kept_from_a_terminal_even_if_it_looks_like_text():
    elf = firmware("LOG=lines(0)", 'NAME="defmt"', "EXITS")
    ours, theirs = pty.openpty()
    stderr = on_board(elf, *UNTIL_DONE, "--rtt", os.ttyname(theirs)).stderr
    os.write(theirs, b"end")
    assert os.read(ours, 4096) == b"end"
    assert shown_lines(stderr) == [] and "defmt-print" in stderr


def test_a_channel_that_does_not_block_is_read_when_asked(tmp_path):
    elf, log = firmware(NOISE, "MODE=RTT_SKIP", "SIZE=9000", "EXITS"), tmp_path / "log"
    on_board(elf, *UNTIL_DONE, "--rtt", log)
    assert log.read_bytes() == noise(NOISE_BYTES)


def test_other_commands_drain_too():
    elf = firmware("LOG=lines(0)", "EXITS")
    stderr = on_board(elf, "stack", "--duration", "inf", status=None).stderr
    assert set(LINES) <= set(shown_lines(stderr))


def test_behind_a_server_a_full_channel_is_left_alone_and_pointed_out():
    result = sample(firmware(NOISE), 20, via="openocd")
    assert "waiting for a log reader" in result.stderr and "add --rtt FILE" in result.stderr
    assert not {address for address in written(result.report) if address < 0xE0000000}


def test_a_gdb_server_is_read_when_asked(tmp_path):
    elf, log = qemu_firmware("logs.c", "LOG=noise(0, 400)", "AT_ONCE"), tmp_path / "log"
    with qemu_server(elf) as port:
        fpprof("sample", "--gdb", port, "--elf", elf, "--from", "done", "--until", "work",
               "--passes", 1, "--rtt", log)
    assert log.read_bytes() == noise(400)


def test_a_log_that_cannot_be_written_fails_the_run_and_keeps_the_profile():
    result = on_board(firmware(NOISE), "sample", "--samples", 30, "--rtt", "/dev/full", status=2)
    assert "cannot write /dev/full" in result.stderr and "main" in result.stdout


def test_a_run_that_cannot_log_is_refused_and_an_older_log_stays(tmp_path):
    elf, log = firmware(NOISE), tmp_path / "log"
    log.write_text("an older log")
    assert "--gdb" in on_qemu("sample", elf, "--rtt", log, status=2).stderr
    plain = build("shallow.c")
    assert "_SEGGER_RTT" in fpprof("sample", "--elf", plain, "--rtt", log, status=2).stderr
    fpprof("sample", "--elf", elf, "--rtt", log, "--save", log, status=2)
    with Board(elf) as board:
        board.fpprof("sample", "--elf", elf, "--rtt", log, "--core", 3, status=3)
    assert log.read_text() == "an older log"
