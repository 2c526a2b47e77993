"""Stacks through a ROM that has no table of functions, on a chip that is not known to have one."""

import pytest
from harness import stub
from harness.board import assert_unharmed, on_board, sample
from harness.firmware import Layout, build, source_file, symbols
from harness.remote import backtrace_functions
from harness.run import fpprof
from harness.unwinding import judge

ORIGIN = 0x1FFF0000
ROM = """
#define KEPT __attribute__((noipa, section(".text.kept")))
KEPT int rom_byte(const char *from) { return *from; }
KEPT void rom_copy(char *to, const char *from, int n) { while (n--) *to++ = rom_byte(from++); }
__asm__(".section .text.kept\\n .thumb_func\\n save: push {r4, r5}\\n bx lr\\n"
        ".thumb_func\\n restore: pop {r4, r5}\\n bx lr");
KEPT __attribute__((naked)) void rom_repeat(void (*job)(void), int n)
{ __asm__(".syntax unified\\n push {r3, lr}\\n bl save\\n movs r4, r0\\n movs r5, r1\\n"
          "1: blx r4\\n subs r5, #1\\n bne 1b\\n bl restore\\n pop {r3, pc}"); }
KEPT void rom_run(void (*entry)(void)) { for (;;) entry(); }
void Reset_Handler(void) { rom_byte(0); }
"""
FIRMWARE = """
#include "cortex_m.h"
void (*volatile copy)(char *, const char *, int) = (void *)ROM_COPY;
void (*volatile repeat)(void (*)(void), int) = (void *)ROM_REPEAT;
void (*volatile run)(void (*)(void)) = (void *)ROM_RUN;
char from[16], to[16];
__attribute__((aligned(8))) uint32_t stack[128];
NOINLINE void draw(void) { copy(to, from, sizeof to); to[0]++; }
NOINLINE void frame(void) { repeat(draw, 2); to[0]++; }
__attribute__((naked)) void launch(void (*entry)(void), void *sp, void *rom)
{ __asm__("msr msp, r1\\n bx r2"); }
#ifdef SAMPLER_VECTOR
#include "fpprof.h"
FPPROF_SAMPLER_VECTOR(SAMPLER_VECTOR)
#endif
int main(void) { MAIN; }
"""
LOOP = "for (;;) frame()"
DRAWING = ("Reset_Handler", "main", "frame", "[rom]", "draw", "[rom]")


def boards_code(main, cpu="m4f", opt="-O2", sampler=False):
    """The firmware's ELF, and that of the ROM, which only the board is given."""
    rom = build(source_file(ROM), cpu=cpu, opt=opt, layout=Layout(flash=ORIGIN), runtime=False)
    entries = {name: at | 1 for name, at in symbols(rom).items() if name.startswith("rom_")}
    flags = [f"-DMAIN={main}", *(f"-D{name.upper()}={at}" for name, at in entries.items())]
    if sampler:
        vector = "SAMPLER_VECTOR=IRQ7_Handler"
        return stub.build(source_file(FIRMWARE), "sampler", vector, flags=flags), rom
    return build(source_file(FIRMWARE), cpu=cpu, flags=flags), rom


def walks(main, cpu="m4f", opt="-O2"):
    elf, rom = boards_code(main, cpu, opt)
    options = ["--known-files", 1, "--samples", 1000, "--gap", 7, "--stacks"]
    auto = judge(elf, cpu, rom, *options)["auto"]
    assert auto["wrong"] == auto["broken_promises"] == 0, auto["examples"]
    return auto


@pytest.mark.parametrize("cpu, opt", [("m0", "-Os"), ("m4f", "-O2")])
def test_frames_in_a_rom_lead_to_its_callers_and_back_from_a_callback(cpu, opt):
    auto = walks(LOOP, cpu, opt)
    assert auto["exact"] == 1000, auto["examples"]
    assert ";".join(["[reset]", *DRAWING, "[rom]"]) in auto["stacks"]


def test_a_launch_from_a_rom_on_a_new_stack_is_a_root():
    stacks = walks("launch(frame, stack + 128, run)")["stacks"]
    assert "[new stack];[rom];frame;[rom];draw" in stacks


def test_a_rom_that_never_returns_to_main_is_no_root():
    assert "[truncated];[rom];frame;[rom];draw" in walks("run(frame); return 1")["stacks"]


@pytest.mark.parametrize("mode", ["halt", "stub"])
def test_sample_reads_the_rom_between_samples_and_nothing_else(mode):
    elf, rom = boards_code(LOOP, sampler=mode == "stub")
    result = sample(elf, 60, "--mode", mode, board=["--elf", rom])
    assert result.stacks.total() == 60 and result.stacks[DRAWING] > 30
    assert all(stack == DRAWING[: len(stack)] for stack in result.stacks)
    # The word before a pc is read to see whether the core slept.
    assert set(result.report["stray_reads"]) <= {ORIGIN - 4}
    assert_unharmed(result.report)


def test_a_backtrace_and_its_dump_go_through_the_rom(tmp_path):
    (elf, rom), dump = boards_code("repeat(draw, 0x7FFFFFFF); return 1"), tmp_path / "core"
    text = on_board(elf, "backtrace", "--save-dump", dump, board=["--elf", rom]).stdout
    assert backtrace_functions(text)[-3:] == ["[rom]", "main", "Reset_Handler"]
    assert fpprof("backtrace", "--elf", elf, "--dump", dump).stdout == text
