"""Stacks through the boot ROM of an RP2040 or RP2350, which no ELF file holds."""

import random
from collections import Counter

import pytest
from harness import stub
from harness.board import Board, assert_unharmed, on_board, openocd_target, sample, true_stacks
from harness.chips import CHIPS, build_for_chip
from harness.firmware import Layout, build, compile_object, source_file
from harness.paths import FIRMWARE
from harness.remote import backtrace_functions
from harness.run import fpprof, parse_folded, run
from harness.unwinding import judge

CPUS = {"rp2040": "m0plus", "rp2350": "m33"}
ROOTS = [("Reset_Handler", "main"), ("core1_wrapper", "core1_main")]
RP2040 = ["--chip", "rp2040"]

# The ROM's memcpy faults, and the handler stays.
BAD_COPY = """
#include <stdint.h>
void HardFault_Handler(void) { for (;;) ; }
volatile uintptr_t header = 0x14;
__attribute__((noipa)) int load(void) {
    static char to[8];
    const uint16_t *tables = (const uint16_t *)header;
    void *(*find)(uint32_t, uint32_t) = (void *)(uintptr_t)tables[2];
    void (*copy)(void *, uintptr_t, int) = find(tables[0], 'M' | 'C' << 8);
    copy(to, 0x70000000, 8);
    return to[0];
}
int main(void) { return load() + 1; }
"""

# While a coprocessor is in use, a routine has a helper save its state. The helper calls the
# routine back, and restores the state when that returns.
CALLS_BACK = r"""
__asm__(".syntax unified\n .thumb_func\n save: sub sp, #24\n blx lr\n"
        ".thumb_func\n restore: add sp, #24\n pop {pc}\n"
        ".macro saving name\n 1: push {lr}\n bl save\n b 2f\n"
        ".global \\name\n .thumb_func\n \\name: cmp r0, #0\n bne 1b\n 2:\n .endm\n"
        "saving add\n .rept 6\n adds r0, #1\n .endr\n bx lr\n"
        "saving multiply\n push {r4, lr}\n mov lr, r0\n muls r0, r0\n pop {r4, pc}\n");
int add(int in_use), multiply(int in_use);
volatile int sum;
__attribute__((noipa)) int stale(int depth) { return depth ? stale(depth - 1) * sum : add(0) + 1; }
__attribute__((noipa)) int integrate(int in_use) { return add(in_use) + multiply(in_use); }
int main(void) { for (int i = 0;; i++) sum = stale(2) + integrate(i % 2); }
"""


def rom_calls(chip="rp2040", *flags):
    return build_for_chip("unwind/rom_calls.c", chip, flags=flags)


def whole_stacks(elf, cpu, *options):
    """The stacks by name, once every one has proved to be the true one."""
    result = judge(elf, cpu, "--samples", 1500, "--gap", 13, "--stacks", *options)
    assert result["auto"]["exact"] == 1500, result["auto"]["examples"]
    assert result["auto"]["broken_promises"] == 0
    return "\n".join([*result["auto"]["stacks"], ""])


def outside_rom(stacks, *unnamed):
    merged = Counter()
    for stack, count in stacks.items():
        merged[tuple(name for name in stack if not name.startswith(("[rom]", *unnamed)))] += count
    return merged


@pytest.fixture(scope="module")
def terse_rom(tmp_path_factory):
    rom = tmp_path_factory.mktemp("rom") / "rom.bin"
    code = compile_object(FIRMWARE / "unwind/terse_rom.S", "gcc", "m0plus", [])
    run(["arm-none-eabi-objcopy", "-O", "binary", code, rom])
    return rom


@pytest.mark.parametrize("core", [0, 1])
@pytest.mark.parametrize("chip, callee", [("rp2040", "fmul"), ("rp2350", "table_lookup")])
def test_the_roms_frames_lead_back_to_the_root_of_each_core(chip, callee, core):
    stacks = whole_stacks(rom_calls(chip), CPUS[chip], "--chip", chip, "--core", core)
    assert f"{';'.join(ROOTS[core])};calculate;[rom] {callee};[rom]" in stacks


@pytest.mark.parametrize("chip", CPUS)
def test_a_core_that_was_never_launched_is_whole(chip):
    result = sample(rom_calls(chip, "-DONE_CORE"), 5, "--core", 1, board=["--chip", chip])
    assert [stack[0].split()[0] for stack in result.stacks] == ["[rom]"]


def test_computed_jumps_and_shared_frames_in_a_rom_are_followed(terse_rom):
    stacks = whole_stacks(rom_calls("rp2040", "-DONE_CORE"), "m0plus", *RP2040, "--rom", terse_rom)
    assert "calculate;[rom] memcpy;[rom]\n" in stacks
    assert "calculate;[rom]" not in stacks.replace("calculate;[rom] memcpy", "")


def test_a_helper_that_calls_its_caller_back_has_a_frame_of_its_own():
    stacks = whole_stacks(build(source_file(CALLS_BACK), cpu="m33"), "m33")
    assert "main;integrate;multiply\n" in stacks and "main;integrate;save;multiply\n" in stacks


@pytest.mark.parametrize("core", [0, 1])
def test_sample_names_the_roms_functions_and_halts_only_to_sample(core):
    result = sample(rom_calls(), 60, "--core", core, board=RP2040)
    assert outside_rom(result.stacks) == outside_rom(true_stacks(result.report, core), "[unknown]")
    assert (*ROOTS[core], "calculate", "[rom] memcpy") in result.stacks
    assert not any("[rom]" in stack for stack in result.stacks)
    assert not result.report["stray_reads"]
    assert_unharmed(result.report)


def test_stub_mode_goes_through_the_rom():
    defines, layout = ["ONE_CORE", "SAMPLER_VECTOR=IRQ7_Handler"], Layout(CHIPS["rp2040"].flash)
    elf = stub.build("unwind/rom_calls.c", "sampler", *defines, cpu="m0plus", layout=layout)
    stacks = sample(elf, 40, "--mode", "stub", board=RP2040).stacks
    assert all(stack[:2] == ROOTS[0] for stack in stacks)
    assert (*ROOTS[0], "calculate", "[rom] memcpy") in stacks


def test_a_gdb_server_gives_the_rom_to_firmware_that_was_built_for_one():
    elf = build(source_file(BAD_COPY), cpu="m0plus", layout=Layout(flash=0x10000100))
    core0 = openocd_target(0, dap="-dp-id 0x01002927 -instance-id 0")
    with Board(elf, *RP2040) as board, board.openocd(core0, gdb=True) as server:
        assert "[rom] memcpy" in fpprof("backtrace", "--elf", elf, "--gdb", server.gdb_port).stdout


def test_pc_mode_names_the_roms_functions():
    result = sample(rom_calls("rp2350"), 500, "--mode", "pc", board=["--chip", "rp2350"])
    assert ("[rom] table_lookup",) in result.stacks and ("[unknown]",) not in result.stacks


@pytest.mark.parametrize("with_elf", [True, False])
def test_a_recording_keeps_the_rom_for_naming_it_again(with_elf, tmp_path):
    elf, first, second = rom_calls(), tmp_path / "first.fpprof", tmp_path / "second.fpprof"
    options = ["--elf", elf] if with_elf else ["--unwind", "fp"]
    with Board(elf, *RP2040) as board:
        board.fpprof("sample", "--samples", 60, "--rate", "max", "--save", first, *options)
    named = fpprof("report", first, "--elf", elf).stdout
    assert any(stack[-1] == "[rom] memcpy" for stack in parse_folded(named))
    assert not with_elf or named == fpprof("report", first).stdout
    fpprof("report", first, "--elf", elf, "--save", second)
    assert fpprof("report", second, "--elf", elf).stdout == named


def test_a_fault_in_the_rom_has_its_callers_also_in_a_dump(tmp_path):
    elf, dump = build_for_chip(source_file(BAD_COPY), "rp2040"), tmp_path / "core"
    text = on_board(elf, "backtrace", "--save-dump", dump, board=RP2040).stdout
    assert "[rom] memcpy" in text
    assert backtrace_functions(text)[-3:] == ["load", "main", "Reset_Handler"]
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == text


@pytest.mark.parametrize("seed", range(3))
def test_a_rom_of_random_bytes_does_no_harm(seed, tmp_path):
    noise = random.Random(seed)
    image = bytearray(noise.randbytes(0x4000))
    image[0x10:0x13] = b"Mu\x01"
    image[0x14:0x1A] = b"\x00\x01\x00\x02\x01\x03"
    image[0x100:0x3000] = bytes(byte & 0x3F if i % 4 == 3 else byte
                                for i, byte in enumerate(image[0x100:0x3000]))
    image[0:8], image[0x20:0x22] = b"\x00\x10\x00\x20\x21\x00\x00\x00", b"\xfe\xe7"
    (tmp_path / "rom.bin").write_bytes(image)
    elf = build_for_chip(source_file("int main(void) { for (;;) ; }"), "rp2040")
    assert ";main\n" in whole_stacks(elf, "m0plus", *RP2040, "--rom", tmp_path / "rom.bin")
