"""The virtual board itself, judged by the real OpenOCD."""

import sys

import pytest
from harness.board import OPENOCD_ADAPTER, Board, openocd_options, openocd_target
from harness.chips import CHIPS, PROBES, build_for_chip
from harness.firmware import build

# Prints the pc, the sp and the stack's first words at a halt of each core.
VISIT_CORES = """
foreach core [target names] {
    if {[$core cget -type] ne "cortex_m"} continue
    targets $core
    halt
    set sp [dict get [get_reg sp] sp]
    echo "seen [dict get [get_reg pc] pc] $sp [read_memory $sp 32 $words]"
    resume
}
"""


def run_openocd(board, target, *script, status=0):
    closed = [f"{server}_port disabled" for server in ("tcl", "gdb", "telnet")]
    commands = [*OPENOCD_ADAPTER, *target, *closed, "init", *script, "shutdown"]
    return board.run(["openocd", *openocd_options(commands, "-c")], status).stderr


def assert_openocd_saw_the_truth(log, report, cores):
    lines = [line.split()[1:] for line in log.splitlines() if line.startswith("seen ")]
    assert [halt["core"] for halt in report["halts"]] == list(range(cores))
    assert len(lines) == cores
    for line, halt in zip(lines, report["halts"]):
        pc, sp, *words = (int(word, 16) for word in line)
        leaf, *callers = halt["stack"]
        assert (pc, sp) == (leaf["address"], leaf["sp"])
        assert callers[-1]["address"] | 1 in words


@pytest.mark.parametrize("chip", CHIPS)
def test_openocd_debugs_every_core_of_the_chip(chip):
    with Board(build_for_chip("two_cores.c", chip), "--chip", chip) as board:
        log = run_openocd(board, CHIPS[chip].openocd, "set words 4", VISIT_CORES)
    assert "Error" not in log
    assert_openocd_saw_the_truth(log, board.report, CHIPS[chip].cores)


# OpenOCD 0.12 believes the first one's packet size, and does not recognise the second.
BEYOND_OPENOCD = ("daplink-false-size", "wch-link")


@pytest.mark.parametrize("probe", [probe for probe in PROBES if probe not in BEYOND_OPENOCD])
def test_openocd_works_through_the_probe(probe):
    with Board(build("shallow.c"), "--probe", probe) as board:
        log = run_openocd(board, openocd_target(0), "set words 22", VISIT_CORES)
    assert_openocd_saw_the_truth(log, board.report, 1)


@pytest.mark.parametrize(
    "options, script, complaint",
    [
        (["--probe", "daplink-false-size"], "halt", "in packets of 64"),
        ([], "cmsis-dap cmd 0x07", "command 0x07"),
        ([], "cmsis-dap cmd 0x05 0 2 0x02", "ends inside command 0x05"),
        ([], "mww 0xE000EDF0 3", "without the key"),
        ([], "mww 0xE000EDF0 0xA05F0009", "C_MASKINTS"),
        (["--chip", "nrf52"], "chip.dap apreg 1 4 1", "resets or erases"),
    ],
)
def test_a_broken_rule_fails_the_run(options, script, complaint):
    with pytest.raises(AssertionError, match=complaint):
        with Board(build("shallow.c"), *options) as board:
            run_openocd(board, openocd_target(0), script, status=None)


SEND_TWO_REQUESTS = """
import ctypes
usb = ctypes.CDLL("libusb-1.0.so.0")
usb.libusb_open_device_with_vid_pid.restype = ctypes.c_void_p
usb.libusb_init(None)
probe = ctypes.c_void_p(usb.libusb_open_device_with_vid_pid(None, 0x2E8A, 0x000C))
for _ in range(2):
    assert usb.libusb_bulk_transfer(probe, 0x04, bytes([0, 0xFE]), 2, None, 0) == 0
"""


def test_more_packets_in_flight_than_the_probe_holds_fail_the_run():
    def send_to(probe):
        with Board(build("shallow.c"), "--probe", probe) as board:
            board.run([sys.executable, "-c", SEND_TWO_REQUESTS])
        return board.report

    report = send_to("debugprobe-2.2")
    assert (report["packets"], report["waits"]) == (2, 0)
    with pytest.raises(AssertionError, match="1 are in flight"):
        send_to("debugprobe-1.0")


@pytest.mark.parametrize(
    "chip, target",
    [
        ("rp2040", openocd_target(0)),  # No TARGETSEL.
        ("stm32h5", openocd_target(0)),  # The wrong access port.
        ("rp2350", [*openocd_target(0x2000, dap="-adiv6"), "chip.dap apsel 0x2000",
                    "chip.dap apcsw 0x40000000 0x40000000"]),  # Non-secure accesses.
    ],
)
def test_a_chip_yields_nothing_to_the_wrong_approach(chip, target):
    with Board(build_for_chip("shallow.c", chip), "--chip", chip) as board:
        log = run_openocd(board, target, 'echo "seen [read_memory 0x20000000 32 1]"', status=1)
    assert "seen 0x" not in log


@pytest.mark.parametrize(
    "source, chip, cure",
    [
        ("shallow.c", "stm32h7", "chip.dap apcsw 0x08000000 0x08000000"),
        ("sleepy.c", "stm32f4", "mww 0xE0042004 1"),
    ],
    ids=["behind the data cache", "in sleep"],
)
def test_a_careless_read_misses_the_stack(source, chip, cure):
    look = 'for {set i 0} {$i < 12} {incr i} { echo "%s [read_memory 0x2001FFFC 32 1]" }'
    with Board(build_for_chip(source, chip), "--chip", chip) as board:
        log = run_openocd(board, openocd_target(0), look % "careless", cure, look % "careful")
    into_reset_handler = board.report["cores"][0]["stack"][-1]["address"] | 1
    assert log.count(f"careless {into_reset_handler:#x}") < 12
    assert log.count(f"careful {into_reset_handler:#x}") == 12


def test_the_same_traffic_gives_the_same_run():
    def halt_once(seed):
        # OpenOCD polls by the host's clock, so this leaves it no core to poll.
        target = [*openocd_target()[:2], "target create bus mem_ap -dap chip.dap -ap-num 0"]
        with Board(build("varied.c"), "--seed", seed) as board:
            run_openocd(board, target, "mww 0xE000EDF0 0xA05F0003")
        return board.report["halts"]

    assert halt_once(1) == halt_once(1) != halt_once(2)
