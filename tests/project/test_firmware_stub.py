"""The parts of firmware-stub/ by themselves: how they compile, and what they do with no host."""

import pytest
from harness import firmware, stub
from harness.paths import STUB
from harness.run import run

PARTS = sorted(STUB.glob("*.c"))
DRIVERS = {"gcc": ["arm-none-eabi-gcc"], "clang": ["clang", "--target=arm-none-eabi"]}
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-ffreestanding", "-mthumb"]
FRAME_POINTERS = ["-fno-omit-frame-pointer"]


@pytest.mark.parametrize("compiler", DRIVERS)
@pytest.mark.parametrize("cpu, opt", [("m0", "-O0"), ("m23", "-Os"), ("m55", "-O3")])
def test_parts_need_nothing_and_are_never_instrumented(compiler, cpu, opt, tmp_path):
    options = [*STRICT, *firmware.CPUS[cpu], opt, "-DFPPROF_ZERO_REGISTERS", "-c", *PARTS]
    code = []
    for flags in [], [stub.INSTRUMENT]:
        run([*DRIVERS[compiler], *options, *flags], cwd=tmp_path)
        code.append(run(["arm-none-eabi-objdump", "-dr", *sorted(tmp_path.glob("*.o"))]).stdout)
    assert code[0] == code[1]
    run([*DRIVERS[compiler], *options, "-fstack-protector-all"], cwd=tmp_path)
    assert "__stack_chk" not in run(["arm-none-eabi-nm", *tmp_path.glob("*.o")]).stdout
    needed = run(["arm-none-eabi-nm", "--undefined-only", *tmp_path.glob("fpprof_*.o")]).stdout
    assert " U " not in needed


@pytest.mark.parametrize("compiler", DRIVERS)
def test_header_serves_cxx(compiler):
    source = """
    #include "fpprof.h"
    FPPROF_SAMPLER_VECTOR(PendSV_Handler)
    int main() { uintptr_t found[4]; FPPROF_END_FRAME_CHAIN(); return fpprof_backtrace(found, 4); }
    """
    parts = [STUB / "fpprof_sampler.c", STUB / "fpprof_backtrace.c"]
    elf = firmware.build([firmware.source_file(source, "main.cpp"), *parts], compiler)
    assert {"fpprof_sampler_info", "fpprof_backtrace"} <= set(firmware.symbols(elf))


def assert_no_fault(report):
    assert report["cores"][0]["stack"][0]["exception"] == 0


@pytest.mark.parametrize("cpu, opt", [("m0", "-O0"), ("m4f", "-O2"), ("m33", "-Os")])
def test_backtrace_is_the_true_stack(cpu, opt):
    elf = stub.build(
        "stub/chain.c", "backtrace", compiler="clang", cpu=cpu, opt=opt, flags=FRAME_POINTERS
    )
    report, words = stub.run_and_read(elf, cpu, "found", 40, "--follow-exception", 16)
    # The handler, the function that it interrupted, and then that one's callers.
    _, innermost, *callers = report["entries"][0]["stack"]
    true = [frame["address"] for frame in callers]
    count, first, *rest = words[:17]
    assert len(true) == 7 and rest[: count - 1] == true
    assert 0 < innermost["address"] - first < 100
    assert words[17:25] == [*true, 0]
    # From the handler, by the interrupted r7; and with room for only two.
    assert words[25:33] == [7, *true]
    assert words[33:37] == [2, *true[:2], 0]


@pytest.mark.parametrize("compiler", DRIVERS)
def test_backtrace_stops_on_a_corrupt_chain(compiler):
    elf = stub.build("stub/corrupt.c", "backtrace", compiler=compiler, cpu="m0")
    report, words = stub.run_and_read(elf, "m0", "depths", 12, "--boot", 1500000)
    assert_no_fault(report)
    assert words == [3, 2, 2, 2, 2, 2, 2, 2, 1, 0, 0, 1000]


PROTECTED = """
#include "stub/work.h"
uintptr_t __stack_chk_guard = 0x12345678;
void __stack_chk_fail(void) { __builtin_trap(); }
NOINLINE static void work(void) { SPIN(100); }
int main(void) { for (;;) work(); }
"""


def test_firmware_with_a_stack_protector_boots_and_is_traced():
    elf = stub.build(firmware.source_file(PROTECTED), "trace", flags=["-fstack-protector-all"])
    traced = stub.trace(elf, "--events", 50, "--duration", "1m")
    assert ("Reset_Handler", "main", "work") in traced.stacks
    assert_no_fault(traced.report)


def test_paint_fills_the_unused_stack():
    layout = firmware.Layout(stack_size=256)
    elf = stub.build("stub/split.c", "paint", "FPPROF_ZERO_REGISTERS", cpu="m0", layout=layout)
    addresses = firmware.symbols(elf)
    _, (version, pattern, low, high) = stub.run_and_read(elf, "m0", "fpprof_paint", 4)
    assert (version, pattern, low) == (1, 0xDEADBEEF, addresses["__StackLimit"])
    assert 0 <= addresses["__StackTop"] - high <= 32
    report, words = stub.run_and_read(elf, "m0", "__StackLimit", 64)
    assert words[:40] == [pattern] * 40 and pattern not in words[-4:]
    assert report["cores"][0]["stack"][-1]["function"] == "Reset_Handler"


def test_end_of_chain_in_a_reset_handler_written_in_c():
    source = """
    #include "stub/work.h"
    uintptr_t found[8];
    NOINLINE void start(void) { found[0] = fpprof_backtrace(found + 1, 7); for (;;) {} }
    NOINLINE void reset(void) { FPPROF_END_FRAME_CHAIN(); start(); NO_TAIL_CALL(); }
    int main(void) { reset(); NO_TAIL_CALL(); }
    """
    program = firmware.source_file(source)
    elf = stub.build(program, "backtrace", compiler="clang", opt="-O0", flags=FRAME_POINTERS)
    # It finds start, reset and reset's own return address, and then no record of main's.
    assert stub.run_and_read(elf, "m4f", "found", 1)[1] == [3]
