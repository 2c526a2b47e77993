"""ST-Links of several firmware versions, against the board's truth and other programs' traffic."""

import json
import random
import re
import statistics
from collections import Counter

import pytest
from harness import rtos, stacks, stub
from harness.board import (
    Board, assert_unharmed, by_address, fold, on_board, sample, true_stacks, untrue,
)
from harness.chips import build_for_chip
from harness.firmware import Layout, build
from harness.run import run

V2, V3 = ["--probe", "stlink-v2"], ["--probe", "stlink-v3"]
FAULTS = [
    "wait", "stall", "fault", "parity", "lost-link", "lost-ack", "slow-register", "short-reply",
    "reset", "power-cycle",
]


def sample_chip(source, chip, probe, samples, *arguments, board=(), **options):
    board = ["--chip", chip, "--probe", probe, *board]
    return sample(build_for_chip(source, chip), samples, *arguments, board=board, **options)


@pytest.mark.parametrize(
    "probe, chip, core",
    [
        ("stlink-v2", "stm32h7", 0),  # An M7's cache
        ("stlink-v2-j32", "stm32g0", 0),  # Deaf until USB resets it
        ("stlink-v2-j29", "stm32h7", 0),
        ("stlink-v2-j29", "stm32h5", 0),  # Secure, and behind the second port
        ("stlink-v2-j24", "stm32f4", 0),
        ("stlink-v3", "stm32h5", 0),
        ("stlink-v3-j3", "stm32h7", 1),
    ],
)
def test_stacks_are_true_after_a_killed_client_and_the_chip_is_left_as_it_was(probe, chip, core):
    source = "two_cores.c" if core else "shallow.c" if "j29" in probe else "layouts.c"
    board = ["--stale-replies", "--tar-wrap", 1024]
    result = sample_chip(source, chip, probe, 8, "--core", core, board=board)
    assert result.stacks == true_stacks(result.report, core)
    assert (result.stats["samples"], result.stats["faults"]) == (8, 0)
    assert "STM32" in result.stats["target"] and "ST-Link" in result.stats["target"]
    assert_unharmed(result.report)


def test_a_usual_stack_takes_one_wait_and_only_its_return_addresses():
    result = sample(build("shallow.c"), 40, board=V2)
    assert result.stacks == true_stacks(result.report)
    halts = result.report["halts"][10:]
    assert statistics.median(halt["waits"] for halt in halts) == 1
    # Reading the 25 words of the stack would take 75 by itself.
    assert statistics.median(halt["transfers"] for halt in halts) < 65


def test_a_missed_guess_costs_no_frame():
    elf = build("varied.c")
    result = sample(elf, 60, board=V2)
    assert by_address(result.stacks, elf) == by_address(true_stacks(result.report), elf)
    assert len({halt["waits"] for halt in result.report["halts"]}) > 1


@pytest.mark.parametrize("life", [3, 40])
def test_tasks_that_come_and_go_have_true_stacks_and_lose_no_sample(life):
    result = sample(rtos.build("rtos/churn.c", None, f"LIFE_TICKS={life}"), 40, board=V3)
    found = Counter(tuple(name for name in stack if not name.startswith("[task "))
                    for stack in result.stacks.elements())
    assert found == true_stacks(result.report)
    roots = Counter(stack[0] for stack in result.stacks.elements())
    assert roots["[task ?]"] <= 2  # After one, 32 samples read their task during the halt.
    for root, *frames in result.stacks:
        for name in ("ping", "pong", "brief", "parent"):
            assert f"{name}_task" not in frames or root in (f"[task {name}]", "[task ?]")


@pytest.mark.parametrize("probe, span", [("stlink-v2", 70), ("stlink-v3-j3", 70),
                                         ("stlink-v2-j29", 50)])
def test_each_kind_of_fault_is_survived_all_through_a_sample(probe, span):
    chance = random.Random(probe)
    faults = [f"{kind}@{2 + 2 * turn}+{chance.randrange(span)}"
              for turn, kind in enumerate(2 * FAULTS)]
    board = [word for fault in ["lost-link@0+20", "stall@0+70", *faults]
             for word in ("--fault", fault)]
    result = sample_chip("shallow.c", "stm32f4", probe, 45, board=[*board, "--gap", 2000])
    assert result.report["faults_injected"] == len(faults) + 2
    assert result.stacks.total() == 45 and not untrue(result.stacks, result.report)
    assert result.report["register_writes"] == 0
    assert_unharmed(result.report)


def test_a_busy_bus_is_waited_for_and_not_aborted():
    # The model objects to an abort at the first WAIT.
    result = sample(build("shallow.c"), 8, board=[*V2, "--fault", "wait=350@4+30"])
    assert result.stacks.total() == 8 and not untrue(result.stacks, result.report)
    assert (result.report["faults_injected"], result.stats["faults"]) == (1, 1)


def test_old_firmwares_unknown_error_is_a_bus_error():
    board = ["--probe", "stlink-v2-j24", "--fault", "fault@2+30"]
    result = sample(build("shallow.c"), 5, board=board)
    assert result.report["faults_injected"] == 1
    # After a link error the core would be resumed and halted again.
    assert len(result.report["halts"]) == result.stacks.total() == 5


def test_commands_that_name_no_port_are_not_used_once_another_is_open():
    result = sample_chip("two_cores.c", "stm32h7", "stlink-v2-j29", 4, "--core", "all")
    assert result.stacks == {
        (f"[core {core}]", *stack): count
        for core in (0, 1)
        for stack, count in true_stacks(result.report, core).items()
    }
    assert_unharmed(result.report)


def test_a_board_without_power_is_named():
    result = sample(build("shallow.c"), 1, board=[*V3, "--disconnected"], status=3)
    assert re.search("no supply voltage\nhint: .*T_VCC", result.stderr)


def test_unplugging_ends_the_run_and_keeps_the_samples():
    result = sample(build("shallow.c"), 100, board=[*V2, "--fault", "unplug@5+20"], status=3)
    assert result.stacks.total() >= 4 and not untrue(result.stacks, result.report)
    assert "unplugged" in result.stderr and "may be halted" in result.stderr


@pytest.mark.parametrize(
    "probe, chip, words",
    [
        ("stlink-v2-j17", "stm32f4", "V2J17, is too old\nhint: update it .* OpenOCD"),
        ("stlink-v2-j24", "stm32h5", "V2J24, is too old to reach this chip"),
        ("stlink-v2-stm8", "stm32f4", "has no SWD.*\nhint: "),
        ("stlink-v3", "rp2040", "no target answers.*\nhint: .*cannot reach an RP2040"),
    ],
)
def test_what_it_cannot_do_is_explained(probe, chip, words):
    result = sample_chip("shallow.c", chip, probe, 1, status=3)
    assert re.search(words, result.stderr) and result.report["writes"] == []


@pytest.mark.parametrize(
    "board, speed, khz",
    [([*V2, "--max-khz", 1500], [], 480), (V3, [], 8000), (V3, ["--speed", 30000], 24000)],
)
def test_the_clock_is_one_that_the_probe_has_and_the_cable_takes(board, speed, khz):
    result = sample(build("shallow.c"), 1, *speed, board=board)
    assert khz <= result.report["khz"] <= max(khz, 1500)
    assert f"{result.report['khz']} kHz" in result.stats["target"]


def test_list_shows_them_as_probe_selects_them():
    elf = build("shallow.c")
    with Board(elf, "--probe", "stlink-v2-j24", *V2, *V3, "--probe", "debugprobe") as board:
        listed = json.loads(board.fpprof("list", "--format", "json").stdout)["probes"]
        serials = {probe["protocol"]: probe["serial"] for probe in listed}
        board.fpprof("sample", "--elf", elf, "--samples", 1, "--probe", serials["ST-Link V2"])
        by_st_info = board.run(["st-info", "--probe"]).stdout
    assert set(serials) == {"ST-Link V2", "ST-Link V2-1", "ST-Link V3", "CMSIS-DAP v2"}
    # This one sends its serial number as raw bytes.
    assert re.search(rf"serial: +{serials['ST-Link V2']}\n", by_st_info)
    assert board.report["halts"]


def test_pc_mode_reads_many_samples_a_command():
    result = sample(build("shallow.c"), 3000, "--mode", "pc", board=V2)
    assert result.stacks.total() == 3000 and result.report["halts"] == []
    assert {("checksum",), ("scramble",)} <= set(result.stacks)
    assert result.report["waits"] < 3000 / 5
    assert_unharmed(result.report)


def test_stub_mode_gives_true_stacks():
    elf = stub.build("stub/split.c", "sampler", "SAMPLER_VECTOR=IRQ7_Handler")
    result = sample(elf, 10, "--mode", "stub", board=[*V2, "--follow-exception", stub.IRQ7])
    true = [fold(entry["stack"][1:]) for entry in result.report["entries"]]
    assert sorted(result.stacks.elements()) == sorted(true)
    assert_unharmed(result.report)


def test_trace_times_calls():
    traced = stub.trace(stub.build("stub/split.c", "trace"), "--events", 500, board=V2)
    assert traced.functions["burn"]["greatest"] - traced.functions["burn"]["least"] == 5 * 400
    assert_unharmed(traced.report)


def test_a_pass_after_a_reset_costs_its_true_cycles(tmp_path):
    stats = tmp_path / "stats.json"
    passes = ["--from", "frame", "--until", "idle", "--passes", 3, "--reset", "--stats", stats]
    result = on_board(build("passes.c"), "sample", *passes, board=["--probe", "stlink-v2-j32"])
    numbers = json.loads(stats.read_text())
    assert numbers["pass_cost_sum"] / numbers["costed_passes"] == pytest.approx(20000, rel=0.01)
    assert result.report["resets"] == 1
    assert_unharmed(result.report)


@pytest.mark.parametrize("probe", ["stlink-v2-j32", "stlink-v2-j24"])
def test_stack_paints_only_below_sp_although_a_write_fails(probe):
    low, size = 0x20020000 - 4096, 4096
    elf = build("stack_use.c", cpu="m3", flags=["-DCANARY_WORDS=0"], layout=Layout(stack_size=size))
    board = ["--probe", probe, "--tar-wrap", 1024, "--fault", "parity@2+100"]
    result = stacks.on_board(elf, board=[*board, *stacks.watch((low, size))])
    assert abs(result.stacks["main"]["used"] - result.report["watched"][0]["used"]) <= 8
    writes = stacks.memory_writes(result.report)
    assert len(writes) > 800 and all(low <= write["address"] < write["msp"] for write in writes)
    assert result.report["faults_injected"] == 1


def test_selftest_passes(tmp_path):
    result = on_board(build_for_chip("shallow.c", "stm32f4"), "selftest", "--format", "json",
                      "--report", tmp_path / "report.md", board=[*V3, "--chip", "stm32f4"])
    assert {row["result"] for row in json.loads(result.stdout)["checks"]} == {"pass", "note"}
    assert "ST-Link V3J8" in (tmp_path / "report.md").read_text()
    assert_unharmed(result.report)


@pytest.mark.parametrize("probe", ["stlink-v2-j29", "stlink-v3-j3"])
def test_openocd_works_through_the_model(probe):
    result = sample(build("shallow.c"), 3, board=["--probe", probe], via="openocd")
    assert result.stacks.total() == 3 and not untrue(result.stacks, result.report)


@pytest.mark.parametrize("probe", ["stlink-v2-j24", "stlink-v3"])
def test_openocds_hla_driver_and_stlink_tools_read_the_flash(probe, tmp_path):
    elf = build_for_chip("shallow.c", "stm32f4")
    flash_size = ["--ram", "0x1FFF7A20:4", "--poke", "0x1FFF7A20:0x04000000"]
    ports = "gdb_port disabled; tcl_port disabled; telnet_port disabled"
    dump = f"init; halt; dump_image {tmp_path}/openocd 0x08000000 256; reg pc; resume; exit"
    with Board(elf, "--probe", probe, "--chip", "stm32f4", *flash_size) as board:
        files = ["-f", "interface/stlink.cfg", "-f", "target/stm32f4x.cfg"]
        log = board.run(["openocd", *files, "-c", ports, "-c", dump]).stderr
        board.run(["st-flash", "read", tmp_path / "st-flash", "0x08000000", 256])
    run(["arm-none-eabi-objcopy", "-O", "binary", elf, tmp_path / "true"])
    true = (tmp_path / "true").read_bytes()[:256]
    assert (tmp_path / "openocd").read_bytes() == (tmp_path / "st-flash").read_bytes() == true
    assert f"pc: {board.report['halts'][0]['stack'][0]['address']:#010x}" in log
