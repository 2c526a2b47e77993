"""`sample --mode stub`, against the stack that the board knew at each entry to the handler."""

from collections import Counter

import pytest
from harness import firmware, rtos, stub
from harness.board import Board, assert_unharmed, fold, on_board, sample
from harness.paths import STUB
from harness.run import share

SPARE = "SAMPLER_VECTOR=IRQ7_Handler"


def sample_by_stub(elf, samples, *arguments, exception=stub.IRQ7, cpu="m4f", board=(), **options):
    board = [*stub.chip(cpu), "--follow-exception", exception, *board]
    return sample(elf, samples, "--mode", "stub", *arguments, board=board, **options)


def true_stacks(report, nested=False):
    return Counter(fold(entry["stack"][1:], nested) for entry in report["entries"])


def assert_exact(sampled, nested=False):
    assert sampled.stacks == true_stacks(sampled.report, nested)
    assert sampled.report["halts"] == []
    assert_unharmed(sampled.report)


def test_split_comes_out_with_whole_stacks_and_no_halt():
    sampled = sample_by_stub(stub.build("stub/split.c", "sampler", SPARE), 400)
    assert_exact(sampled)
    for name, expected in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert share(sampled.stacks, name) == pytest.approx(expected, abs=0.07)
    assert sampled.stacks["Reset_Handler", "main", "work", "sixty", "burn"] > 200
    assert "at or above the sampler's priority" in sampled.stderr


@pytest.mark.parametrize(
    "compiler, cpu, opt, handler, exception, flags",
    [
        ("gcc", "m0", "-O0", "PendSV_Handler", 14, []),
        ("clang", "m0plus", "-Os", "IRQ0_Handler", 16, [stub.INSTRUMENT + "-after-inlining"]),
        ("gcc", "m7", "-O2", "DebugMon_Handler", 12, ["-flto"]),
        ("clang", "m33", "-O2", "NMI_Handler", 2, []),
    ],
)
def test_any_free_vector_serves(compiler, cpu, opt, handler, exception, flags):
    hooks = [STUB / "fpprof_trace.c"] if "instrument" in "".join(flags) else []
    sources = ["stub/split.c", STUB / "fpprof_sampler.c", *hooks]
    flags = [*flags, f"-DSAMPLER_VECTOR={handler}", "-DTICK=997"]
    elf = firmware.build(sources, compiler, cpu, opt, flags)
    sampled = sample_by_stub(elf, 40, exception=exception, cpu=cpu)
    assert_exact(sampled)


def test_handler_named_by_the_linker_is_found():
    elf = stub.build(
        "stub/split.c", "sampler", link_flags=["-Wl,--defsym=IRQ7_Handler=fpprof_sample_handler"]
    )
    sampled = sample_by_stub(elf, 10, via="openocd")
    assert sampled.stacks == true_stacks(sampled.report) and sampled.report["halts"] == []


def test_less_urgent_handlers_nest_on_what_they_interrupt():
    elf = stub.build("stub/split.c", "sampler", SPARE, "TICK=997")
    sampled = sample_by_stub(elf, 100, "--interrupts", "nested")
    assert_exact(sampled, nested=True)
    assert share(sampled.stacks, "keep_time") > 0.05


def test_stack_deeper_than_the_buffer_is_marked():
    elf = stub.build("stub/split.c", "sampler", SPARE, "FPPROF_SAMPLER_BYTES=64", cpu="m3")
    sampled = sample_by_stub(elf, 20, cpu="m3")
    true_ends = {stack[-depth:] for stack in true_stacks(sampled.report) for depth in range(1, 6)}
    cut = [stack for stack in sampled.stacks if stack[0] == "[truncated]"]
    assert cut and all(stack[1:] in true_ends for stack in cut)


def with_sampler(program, *defines):
    vector = firmware.source_file('#include "fpprof.h"\nFPPROF_SAMPLER_VECTOR(IRQ7_Handler)\n')
    return rtos.build(program, None, *defines, more=[vector, STUB / "fpprof_sampler.c"])


def test_tasks_are_roots():
    sampled = sample_by_stub(with_sampler("rtos/shares.c"), 200, cpu="m4")
    rooted = {stack[:2] for stack in sampled.stacks if stack[1].endswith("_task")}
    assert {("[task control]", "control_task"), ("[task radio]", "radio_task")} <= rooted
    assert all(root == f"[task {function[:-5]}]" for root, function in rooted)
    bare = Counter()
    for stack, count in sampled.stacks.items():
        bare[tuple(name for name in stack if name[:5] != "[task" and name != "[sleep]")] += count
    assert bare == true_stacks(sampled.report)


def test_tasks_that_come_and_go_keep_their_names():
    sampled = sample_by_stub(with_sampler("rtos/churn.c"), 60, cpu="m4")
    rooted = {stack[:2] for stack in sampled.stacks if stack[1].endswith("_task")}
    assert {("[task ping]", "ping_task"), ("[task pong]", "pong_task")} <= rooted
    assert all(root == f"[task {function[:-5]}]" for root, function in rooted)


SLEEPER = """
#include "stub/work.h"
FPPROF_SAMPLER_VECTOR(IRQ7_Handler)
int main(void) { for (;;) __asm__ volatile(%s); }
"""


@pytest.mark.parametrize("code", ['"wfi"', r'"cpsid i\n wfi\n dsb\n cpsie i\n isb"'])
def test_sleep_is_seen(code):
    sampled = sample_by_stub(stub.build(firmware.source_file(SLEEPER % code), "sampler"), 10)
    assert sampled.stacks == {("Reset_Handler", "main", "[sleep]"): 10}


def test_sampling_goes_on_after_a_reset():
    elf = stub.build("stub/split.c", "sampler", SPARE)
    sampled = sample_by_stub(elf, 60, board=["--fault", "reset@0+2500"])
    assert sampled.report["resets"] == 1
    assert sum(sampled.stacks.values()) == 60
    assert not sampled.stacks - true_stacks(sampled.report)


def test_firmware_that_stays_masked_is_explained():
    elf = stub.build(firmware.source_file(SLEEPER % '"cpsid i"'), "sampler")
    result = on_board(elf, "sample", "--mode", "stub", status=3)
    # The crash monitor may be first to notice a loop with interrupts masked.
    is_explained = "did not run" in result.stderr and "masked" in result.stderr
    assert is_explained or "--save-dump" in result.stderr and " main " in result.stderr
    assert_unharmed(result.report)


@pytest.mark.parametrize(
    "sources, link_flags, complaint",
    [
        ([], [], "link firmware-stub/fpprof_sampler.c"),
        ([STUB / "fpprof_sampler.c"], ["-Wl,-u,fpprof_sample_handler"], "no vector"),
        (
            [firmware.source_file("const unsigned fpprof_sampler_info[8] = { 2 };", "later.c")],
            ["-Wl,-u,fpprof_sampler_info"],
            "has version 2 of fpprof_sampler.c",
        ),
    ],
)
def test_unready_firmware_is_refused_untouched(sources, link_flags, complaint):
    elf = firmware.build(["stub/split.c", *sources], link_flags=link_flags)
    with Board(elf) as board:
        result = board.fpprof("sample", "--mode", "stub", "--elf", elf, status=2)
    assert complaint in result.stderr
    assert_unharmed(board.report)
