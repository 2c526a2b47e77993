"""The virtual board runs start-up code in the shape of the chip makers' own."""

import pytest
from harness.board import Board
from harness.chips import CHIPS, build_for_chip
from harness.paths import SIMBOARD
from harness.run import run


def final_stacks(elf, *options):
    """Each core's functions, from the innermost."""
    with Board(elf, *options) as board:
        pass
    return [[frame["function"] for frame in core["stack"]] for core in board.report["cores"]]


def clock_set_up(chip):
    return build_for_chip(
        "start_up/clocks.c", chip, link_flags=[f"-Wl,--defsym=set_up_clocks={chip}"]
    )


@pytest.mark.parametrize("chip", sorted(CHIPS.keys() - {"unlisted", "stm32mp1"}))
def test_clock_set_up_finds_its_ready_bits(chip):
    assert final_stacks(clock_set_up(chip), "--chip", chip)[0][0] == "clocks_are_ready"


def test_clock_set_up_for_another_chip_waits_for_ever():
    assert final_stacks(clock_set_up("stm32f4"), "--chip", "generic")[0][0] == "run_from_pll"


@pytest.mark.parametrize("chip", ["rp2040", "rp2350"])
def test_a_pico_calls_its_rom_launches_core_1_and_wakes_by_alarm(chip):
    first, second = final_stacks(build_for_chip("start_up/pico.c", chip), "--chip", chip)
    assert first[:2] == ["finished", "main"]
    assert second == ["finished", "core1_main"]


def test_another_image_replaces_the_rom(tmp_path):
    rom = tmp_path / "rom.bin"
    sp, entry, branch_to_itself = 0x20001000, 0x9, 0xE7FE
    rom.write_bytes(b"".join(word.to_bytes(4, "little") for word in (sp, entry, branch_to_itself)))
    with Board(clock_set_up("rp2040"), "--chip", "rp2040", "--rom", rom) as board:
        pass
    second = board.report["cores"][1]
    assert (second["state"], second["stack"][0]["address"]) == ("running", entry - 1)


def test_an_image_that_does_not_fit_the_rom_is_refused(tmp_path):
    rom = tmp_path / "rom.bin"
    rom.write_bytes(bytes(0x4001))
    options = ["--elf", clock_set_up("rp2040"), "--chip", "rp2040", "--rom", rom]
    assert "at most 16384 bytes" in run([SIMBOARD, *options, "--", "true"], 125).stderr
