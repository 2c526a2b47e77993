"""Every chip that the virtual board knows, with none of them named to fpprof."""

import pytest
from harness.board import assert_share, assert_unharmed, sample, true_stacks, untrue
from harness.chips import CHIPS, build_for_chip
from harness.firmware import Layout, build
from harness.run import share

AIRCR = 0xE000ED0C
DUAL_CORE = [name for name, chip in CHIPS.items() if chip.cores == 2]
NAMES = {"rp2040": "RP2040", "rp2350": "RP2350", "stm": "STM32", "nrf": "nRF"}


def sample_chip(source, chip, samples, *arguments, board=(), **options):
    elf = build_for_chip(source, chip)
    board = ["--chip", chip, *board]
    return sample(elf, samples, *arguments, board=board, openocd=CHIPS[chip].openocd, **options)


@pytest.mark.parametrize("chip", CHIPS)
def test_the_chip_is_found_sampled_and_left_as_it_was(chip):
    result = sample_chip("layouts.c", chip, 30)
    assert result.stacks == true_stacks(result.report)
    assert (result.stats["samples"], result.stats["faults"]) == (30, 0)
    assert NAMES.get(chip, NAMES.get(chip[:3], "Cortex-M")) in result.stats["target"]
    assert_unharmed(result.report)


@pytest.mark.parametrize("chip", ["rp2040", "rp2350", "stm32h7"])
def test_the_chip_is_sampled_through_openocd(chip):
    result = sample_chip("two_cores.c", chip, 20, "--core", 1, via="openocd")
    assert result.stacks.total() == 20 and not untrue(result.stacks, result.report, core=1)
    assert all(core["state"] == "running" for core in result.report["cores"])


@pytest.mark.parametrize("chip", DUAL_CORE)
def test_one_core_is_sampled_without_halting_the_other(chip):
    result = sample_chip("two_cores.c", chip, 10, "--core", 1)
    assert result.stacks == true_stacks(result.report, core=1)
    assert not true_stacks(result.report, core=0)
    assert_unharmed(result.report)


@pytest.mark.parametrize("chip", DUAL_CORE)
def test_all_cores_are_sampled_under_their_own_roots(chip):
    result = sample_chip("two_cores.c", chip, 20, "--core", "all")
    assert result.stacks == {
        (f"[core {core}]", *stack): count
        for core in (0, 1)
        for stack, count in true_stacks(result.report, core).items()
    }
    assert share(result.stacks, "[core 0]") == share(result.stacks, "[core 1]")
    assert_unharmed(result.report)


def test_a_core_that_was_never_started_counts_as_asleep():
    result = sample_chip("shallow.c", "rp2350", 20, "--core", "all")
    second = {stack: count for stack, count in result.stacks.items() if stack[0] == "[core 1]"}
    assert sum(second.values()) == 10
    assert all(stack[-1] == "[sleep]" for stack in second)
    assert not any("[truncated]" in stack for stack in second)


def cores_asked_to_reset(report):
    return [write["core"] for write in report["writes"] if write["address"] == AIRCR]


@pytest.mark.parametrize(
    "chip, core, order",
    [("rp2040", 0, [1, 0]), ("rp2350", 1, [1, 0]), ("rp2350", "all", [1, 0]), ("stm32h7", 0, [0])],
)
def test_reset_reaches_each_core_once(chip, core, order):
    result = sample_chip("two_cores.c", chip, 6, "--core", core, "--reset")
    assert cores_asked_to_reset(result.report) == order
    assert (result.report["resets"], result.stats["resets"]) == (len(order), 0)
    assert_unharmed(result.report)


@pytest.mark.parametrize("chip", ["rp2040", pytest.param("rp2350", marks=pytest.mark.long)])
def test_reset_reaches_each_core_through_openocd(chip):
    result = sample_chip("two_cores.c", chip, 3, "--reset", via="openocd")
    assert cores_asked_to_reset(result.report) == [1, 0]


def test_a_chip_whose_rom_table_names_another_gets_none_of_its_settings():
    result = sample_chip("shallow.c", "stm32mp1", 3)
    assert "STM32MP1" in result.stats["target"]
    assert all(write["address"] >= 0xE0000000 for write in result.report["writes"])


@pytest.mark.parametrize("mode, samples", [("halt", 200), ("pc", 2000)])
@pytest.mark.parametrize("chip", ["stm32f4", "stm32h7"])
def test_an_stm32_is_kept_readable_in_sleep(chip, mode, samples):
    result = sample_chip("sleepy.c", chip, samples, "--mode", mode)
    core = result.report["cores"][0]
    assert {stack[-1] for stack in result.stacks} <= {"[sleep]", "measure", "idle", "main",
                                                      "SysTick_Handler"}
    assert_share(share(result.stacks, "[sleep]"), core["cycles_asleep"] / core["cycles"], 100)
    assert result.stats["truncated"] == 0
    assert_unharmed(result.report)


@pytest.mark.parametrize("chip", ["stm32f4", "stm32g0", "stm32h5", "stm32h7", "rp2350"])
def test_the_watchdog_is_frozen_during_halts(chip):
    result = sample_chip("shallow.c", chip, 20, board=["--watchdog", 200])
    assert sum(halt["transfers"] for halt in result.report["halts"]) > 400
    assert result.report["resets"] == 0
    assert_unharmed(result.report)


def test_the_watchdog_is_frozen_during_halts_of_an_h7s_second_core():
    result = sample_chip("two_cores.c", "stm32h7", 20, "--core", 1, board=["--watchdog", 200])
    assert sum(halt["transfers"] for halt in result.report["halts"]) > 400
    assert result.report["resets"] == 0
    assert_unharmed(result.report)


def test_a_watchdog_that_cannot_be_frozen_is_reported():
    result = sample_chip("shallow.c", "nrf52", 60, board=["--watchdog", 700])
    assert result.stats["resets"] == result.report["resets"] > 1
    assert "watchdog" in result.stderr
    assert result.stacks.total() == 60 and not untrue(result.stacks, result.report)


def test_debug_bits_that_the_firmware_set_are_kept():
    pokes = ["0xE0042004:1", "0xE0042008:0x1001", "0xE000EDFC:0x01000000", "0xE0001000:1"]
    board = [word for poke in pokes for word in ("--poke", poke)]
    for mode in ("halt", "pc"):
        report = sample_chip("shallow.c", "stm32f4", 5, "--mode", mode, board=board).report
        assert report["registers_before"]["0xe0042008"] == 0x1001
        assert_unharmed(report)


@pytest.mark.parametrize("cpu", ["m0", "m3", "m7"])
def test_other_cores_and_memory_maps(cpu):
    layout = Layout(flash=0x00402000, ram=0x20200000, ram_size=36 * 1024)
    result = sample(build("layouts.c", cpu=cpu, layout=layout), 30, board=["--cpu", cpu])
    assert result.stacks == true_stacks(result.report)
    assert result.report["stray_reads"] == []
