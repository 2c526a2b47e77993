"""Guarded resumes: they spare waits, and one that misses costs neither a frame nor a sample."""

import random
import statistics

import pytest
from harness import rtos
from harness.board import assert_unharmed, sample, true_stacks
from harness.firmware import build, source_file

# The same name, control block and sp, on a stack whose top moves.
MOVING_TOP = """
#include "rtos/kernel.h"
static volatile unsigned sink;
static StackType_t stack[192] __attribute__((aligned(8)));
NOINLINE void spin(void) { for (unsigned i = 0; i < 999; i++) sink++; }
__attribute__((used, noipa)) void job(void *argument) { (void)argument; for (;;) spin(); }
__attribute__((naked)) static void padded_job(void *argument __attribute__((unused)))
{
    __asm volatile("push {r4, lr}; sub sp, #248; bl job; add sp, #248; pop {r4, pc}");
}
static void parent(void *argument)
{
    (void)argument;
    for (unsigned turn = 0;; turn++) {
        TaskHandle_t task = turn % 2 ? task_create(padded_job, "job", stack, 192, NULL, 1)
                                     : task_create(job, "job", stack, 128, NULL, 1);
        vTaskDelay(60);
        vTaskDelete(task);
    }
}
int main(void) { task_create(parent, "parent", NULL, 128, NULL, 2); vTaskStartScheduler(); }
"""

# Each task has a name that none had before, and is gone before its control block can be read.
NEW_NAMES = """
#include "rtos/kernel.h"
static volatile unsigned sink;
static void even(void *argument) { (void)argument; for (;;) sink++; }
static void odd(void *argument) { (void)argument; for (;;) sink--; }
static void parent(void *argument)
{
    (void)argument;
    for (unsigned turn = 0;; turn++) {
        char name[] = { turn % 2 ? 'o' : 'e', 'a' + turn % 23, 'a' + turn / 23 % 23, 0 };
        TaskHandle_t task = task_create(turn % 2 ? odd : even, name, NULL, 128, NULL, 1);
        vTaskDelay(1);
        vTaskDelete(task);
    }
}
int main(void) { task_create(parent, "parent", NULL, 128, NULL, 2); vTaskStartScheduler(); }
"""

# Hardly two samples have the same stack, and its frames are too large to be read whole.
MANY_CALLERS = """
#include "cortex_m.h"
static volatile unsigned sink;
NOINLINE void leaf(void) { for (unsigned i = 0; i < 200; i++) sink--; }
NOINLINE void work(void)
{
    volatile char frame[1000];
    for (unsigned i = 0; i < 400; i++) frame[i] = sink++;
    leaf();
    sink = frame[0];
}
""" + "".join(
    f"NOINLINE void caller_{n}(void) {{ volatile char frame[{1000 + 8 * n}]; frame[0] = 0;"
    " work(); sink = frame[0]; }\n"
    for n in range(50)
) + f"int main(void) {{ for (;;) {{ {''.join(f'caller_{n}();' for n in range(50))} }} }}"

# `b .` in the first word of RAM, which is code that no ELF has.
LOOPS_AT_START_OF_RAM = """
int main(void) { *(volatile unsigned *)0x20000000 = 0xE7FEE7FE; ((void (*)(void))0x20000001)(); }
"""


def frames_of(result):
    return sorted(
        tuple(name for name in stack if not name.startswith("[task "))
        for stack in result.stacks.elements()
    )


def assert_every_halt_gave_its_stack(result):
    assert frames_of(result) == sorted(true_stacks(result.report).elements())
    assert_unharmed(result.report)


def later_waits(result):
    halts = result.report["halts"]
    return [halt["waits"] for halt in halts[len(halts) // 2:]]


def test_two_paths_through_large_frames_are_guessed_in_one_burst():
    result = sample(build("twin_paths.c"), 40)
    assert_every_halt_gave_its_stack(result)
    assert statistics.mean(later_waits(result)) < 1.3


def test_a_stack_that_was_never_seen_is_guessed_from_lr_and_the_code():
    result = sample(build(source_file(MANY_CALLERS)), 40, board=["--gap", 100000])
    assert_every_halt_gave_its_stack(result)
    halts = [halt for halt in result.report["halts"] if halt["stack"][0]["function"] == "work"]
    assert len(halts) > 10 and statistics.mean(halt["waits"] for halt in halts) < 1.5


@pytest.mark.parametrize("kernel", ["freertos", "rtx"])
def test_a_stack_whose_top_moves_is_never_cut_short(kernel):
    program = source_file(MOVING_TOP)
    elf = rtos.build(program, None, "configRECORD_STACK_HIGH_ADDRESS=1", kernel=kernel)
    result = sample(elf, 60)
    assert_every_halt_gave_its_stack(result)
    assert {"padded_job" in stack for stack in result.stacks if "spin" in stack} == {True, False}
    assert 0 in later_waits(result)


def test_tasks_with_ever_new_names_cost_no_sample_and_no_wait():
    result = sample(rtos.build(source_file(NEW_NAMES)), 60)
    assert_every_halt_gave_its_stack(result)
    named = {(stack[0][:7], stack[1]) for stack in result.stacks if stack[-1] in ("even", "odd")}
    assert named == {("[task e", "even"), ("[task o", "odd")}
    assert statistics.median(later_waits(result)) == 0


@pytest.mark.parametrize("probe", ["debugprobe", "dap-rs"])
def test_link_errors_among_several_guesses_leave_every_stack_exact(probe):
    chance = random.Random(probe)
    kinds = ["stall", "fault", "parity", "lost-link", "lost-ack", "slow-register", "short-reply"]
    board = ["--probe", probe]
    for turn in range(21):
        board += ["--fault", f"{kinds[turn % 7]}@{25 + 2 * turn}+{chance.randrange(90)}"]
    result = sample(rtos.build("rtos/churn.c"), 75, board=board)
    assert result.report["faults_injected"] == 21 and result.stacks.total() == 75
    truth = true_stacks(result.report)
    truth.subtract(frames_of(result))
    assert min(truth.values()) >= 0
    assert result.report["register_writes"] == 0
    assert_unharmed(result.report)


def test_a_pc_outside_the_elf_costs_no_wait_and_no_stray_read():
    result = sample(build(source_file(LOOPS_AT_START_OF_RAM)), 6)
    assert result.stacks.total() == 6 and not result.report["stray_reads"]
    assert max(halt["waits"] for halt in result.report["halts"]) <= 1
