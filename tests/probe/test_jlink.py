"""The J-Link, which clocks out a whole batch before anyone sees what the chip made of it."""

import json
import random
import statistics

import pytest
from harness import stacks, stub
from harness.board import Board, assert_unharmed, fold, on_board, sample, true_stacks, untrue
from harness.chips import CHIPS, build_for_chip
from harness.firmware import Layout, build

MODELS = ["jlink", "jlink-v11", "jlink-v8", "jlink-clone"]
JLINK = ["--probe", "jlink"]
DFSR, DEMCR = 0xE000ED30, 0xE000EDFC
LINK_ERRORS = ["wait", "stall", "fault", "parity", "lost-link", "lost-ack", "power-cycle"]


def assert_exact(result, samples):
    assert result.stacks.total() == samples and not untrue(result.stacks, result.report)
    assert {write["address"] for write in result.report["writes"]} <= {DFSR, DEMCR}
    assert result.report["register_writes"] == 0
    assert_unharmed(result.report)


def median_waits(report):
    return statistics.median(halt["waits"] for halt in report["halts"])


@pytest.mark.parametrize("probe", MODELS)
def test_each_firmware_gives_true_stacks_in_two_waits_after_a_killed_client(probe):
    result = sample(build("layouts.c"), 12, board=["--probe", probe, "--stale-replies"])
    assert_exact(result, 12)
    assert result.stats["faults"] == 0 and result.report["ctrl_stat"] == 0
    # The V8 has memory for only 30 transfers at a time.
    assert median_waits(result.report) <= (4 if probe == "jlink-v8" else 2)


@pytest.mark.parametrize(
    "probe, chip", [*((probe, "generic") for probe in MODELS[1:]), ("jlink", "nrf52")]
)
def test_openocd_works_through_the_model(probe, chip):
    board = ["--probe", probe, "--chip", chip]
    result = sample(build_for_chip("shallow.c", chip), 2, board=board, via="openocd",
                    openocd=CHIPS[chip].openocd)
    assert result.stacks.total() == 2 and not untrue(result.stacks, result.report)


@pytest.mark.parametrize("chip", ["rp2040", "rp2350", "stm32h7"])
def test_both_cores_are_sampled_by_multidrop_by_adiv6_and_through_a_cache(chip):
    elf = build_for_chip("two_cores.c", chip)
    result = sample(elf, 10, "--core", "all", board=[*JLINK, "--chip", chip])
    assert result.stacks == {
        (f"[core {core}]", *stack): count
        for core in (0, 1)
        for stack, count in true_stacks(result.report, core).items()
    }
    assert result.stats["faults"] == 0 and result.report["ctrl_stat"] == 0
    assert_unharmed(result.report)


def faults_at(kinds_and_positions):
    """Two resumes apart. Returns the board's options, and the samples that meet them all."""
    options = [
        word
        for turn, (kind, position) in enumerate(kinds_and_positions)
        for word in ("--fault", f"{kind}@{4 + 2 * turn}+{position}")
    ]
    return [*options, "--gap", 2000], len(options) + 10


# A single WAIT is the worst: the transfers behind it would find the port ready.
@pytest.mark.parametrize("kind", ["wait=1", *LINK_ERRORS])
def test_no_write_goes_astray_after_an_error_anywhere_in_a_sample(kind):
    positions = range(0, 45, 1 if kind in ("wait=1", "fault") else 4)
    board, samples = faults_at((kind, position) for position in positions)
    result = sample(build("shallow.c"), samples, board=[*JLINK, *board])
    assert result.report["faults_injected"] == len(positions)
    assert_exact(result, samples)


@pytest.mark.parametrize("probe, chip", [("jlink-v8", "rp2040"), ("jlink-v11", "rp2350")])
def test_a_storm_of_errors_is_survived(probe, chip):
    chance = random.Random(probe)
    kinds = [*LINK_ERRORS, "wait=400", "slow-register", "reset", "short-reply"]
    board, samples = faults_at((kind, chance.randrange(200)) for kind in kinds)
    board += ["--probe", probe, "--chip", chip]
    result = sample(build_for_chip("layouts.c", chip), samples, board=board)
    assert result.report["faults_injected"] == len(kinds)
    assert_exact(result, samples)


@pytest.mark.parametrize("kind", ["wait", "stall", "parity"])
def test_errors_before_overrun_detection_is_on_are_survived(kind):
    chance = random.Random(kind)
    places = [chance.randrange(12), chance.randrange(50, 70), chance.randrange(100, 130)]
    board = [word for place in places for word in ("--fault", f"{kind}@0+{place}")]
    assert_exact(sample(build("shallow.c"), 2, board=[*JLINK, *board]), 2)


def test_a_slow_bus_gets_idle_clocks_and_not_a_retry_for_each_access():
    result = sample(build("shallow.c"), 30, board=[*JLINK, "--bus-clocks", 40])
    assert_exact(result, 30)
    assert median_waits(result.report) <= 2


def test_a_pulled_plug_ends_the_run_and_keeps_the_samples():
    result = sample(build("shallow.c"), 50, board=[*JLINK, "--fault", "unplug@5+9"], status=3)
    assert result.stacks.total() >= 4 and "unplugged" in result.stderr


def test_pc_mode_reads_many_samples_a_command():
    few, many = (
        sample(build("shallow.c"), count, "--mode", "pc", board=JLINK) for count in (1000, 3000)
    )
    assert many.stacks.total() == 3000 and not many.report["halts"]
    assert many.report["waits"] - few.report["waits"] < 2000 / 25


def test_the_stub_is_read_for_samples_and_for_a_trace():
    elf = stub.build("stub/split.c", "sampler", "SAMPLER_VECTOR=IRQ7_Handler")
    result = sample(elf, 5, "--mode", "stub", board=[*JLINK, "--follow-exception", stub.IRQ7])
    assert set(result.stacks) == {fold(entry["stack"][1:]) for entry in result.report["entries"]}
    burn = stub.trace(stub.build("stub/split.c", "trace"), "--events", 500, board=JLINK).functions
    assert burn["burn"]["greatest"] - burn["burn"]["least"] == 2000


def test_passes_are_counted_after_a_reset():
    passes = ["--from", "frame", "--until", "idle", "--passes", 3, "--reset"]
    result = sample(build("passes.c"), 1000, *passes, board=JLINK)
    cost = result.stats["pass_cost_sum"] / result.stats["costed_passes"]
    assert cost == pytest.approx(20000, rel=0.01) and result.report["resets"] == 1
    assert_unharmed(result.report)


def test_paint_stays_on_the_stack_although_writes_wait_and_fail():
    area = (0x20020000 - 4096, 4096)
    elf = build("stack_use.c", flags=["-DCANARY_WORDS=0"], layout=Layout(stack_size=area[1]))
    errors = ["wait@2+90", "wait=900@2+150", "parity@3+100", "fault@3+200", "lost-ack@3+300"]
    board = [*JLINK, *stacks.watch(area), *(word for e in errors for word in ("--fault", e))]
    result = stacks.on_board(elf, board=board)
    assert result.report["faults_injected"] == len(errors)
    true_use = result.report["watched"][0]["used"]
    assert result.stacks["main"]["used"] == pytest.approx(true_use, abs=8)
    writes = stacks.memory_writes(result.report)
    assert writes and all(area[0] <= write["address"] < write["msp"] for write in writes)


def test_selftest_passes_and_reports_the_firmware(tmp_path):
    report = tmp_path / "report.md"
    on_board(build_for_chip("shallow.c", "nrf52"), "selftest", "--report", report,
             board=[*JLINK, "--chip", "nrf52"])
    assert "J-Link OB-nRF5340" in report.read_text()


def test_list_shows_each_probe_as_probe_selects_it():
    elf = build("shallow.c")
    with Board(elf, "--probe", "jlink-v11", *JLINK, "--probe", "debugprobe") as board:
        listed = json.loads(board.fpprof("list", "--format", "json").stdout)["probes"]
        # As its label has it.
        board.fpprof("sample", "--elf", elf, "--samples", 1, "--probe", "1050000001")
    jlinks = sorted(probe["probe"] for probe in listed if probe["protocol"] == "J-Link")
    # The first one also offers CMSIS-DAP, over HID, which is slower.
    assert jlinks == ["1366:1018:001050000001", "1366:1051:001050000002"]
    assert len(board.report["halts"]) == 1


def test_the_clock_stays_within_what_the_probe_and_the_cable_can_do():
    slow = sample(build("shallow.c"), 1, "--speed", 20000, board=["--probe", "jlink-v8"])
    assert slow.report["khz"] == 4000 and "4000 kHz" in slow.stats["target"]
    assert sample(build("shallow.c"), 1, board=[*JLINK, "--max-khz", 3000]).report["khz"] == 2500


@pytest.mark.parametrize(
    "board, words",
    [
        (["--probe", "jlink-v5"], ["compiled 2006", "too old", "Configurator", "--openocd-config"]),
        ([*JLINK, "--disconnected"], ["no supply voltage", "hint:", "VTref"]),
    ],
)
def test_a_probe_that_cannot_reach_the_chip_says_why(board, words):
    result = on_board(build("shallow.c"), "sample", "--samples", 1, board=board, status=3)
    assert all(word in result.stderr for word in words), result.stderr
