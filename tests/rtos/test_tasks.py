"""[task NAME] roots. Each task has a function of its own, which shows whose a stack really is."""

import pytest
from harness import board, rtos, tasks
from harness.firmware import source_file
from harness.run import fpprof, parse_folded, share

MACHINE = "mps2-an385"
WORKERS = ("control", "radio", "logger")
UNSURE = "[task ?]"


def sample(elf, *options, machine=MACHINE, samples=400):
    return fpprof("sample", "--qemu", machine, "--elf", elf, "--samples", samples, *options)


def assert_right_tasks(stacks):
    tasks.assert_right_tasks(stacks)
    for stack in stacks:
        assert "prvIdleTask" not in stack or stack[0] == "[task IDLE]"
        assert "prvTaskExitError" not in stack
        if "main" in stack:
            assert not stack[0].startswith("[task"), stack


@pytest.mark.parametrize(
    "machine, compiler, defines",
    [
        ("mps2-an385", "gcc", []),
        ("microbit", "clang", ["configMAX_TASK_NAME_LEN=7", "configRECORD_STACK_HIGH_ADDRESS=1"]),
        ("mps2-an500", "gcc", ["configNUMBER_OF_CORES=2", "HEAP=3"]),
    ],
)
def test_each_task_is_a_root_with_its_share(machine, compiler, defines):
    elf = rtos.build("rtos/shares.c", machine, *defines, compiler=compiler)
    samples = 250 if defines else 1000
    stacks = parse_folded(sample(elf, machine=machine, samples=samples).stdout)
    assert_right_tasks(stacks)
    shares = [share(stacks, f"[task {name}]") for name in WORKERS]
    five_sigma = 2.5 / (sum(shares) * stacks.total()) ** 0.5
    split = [part / sum(shares) for part in shares]
    assert split == pytest.approx([0.6, 0.3, 0.1], abs=five_sigma)
    assert ("[task control]", "control_task", "spin") in stacks
    assert ("Reset_Handler", "main", "spin") in stacks
    assert all(stack[0] == "[interrupt]" for stack in stacks if "SysTick_Handler" in stack)


def test_a_control_block_that_is_used_again_gets_its_new_name():
    stacks = parse_folded(sample(rtos.build("rtos/churn.c", MACHINE)).stdout)
    assert_right_tasks(stacks)
    assert min(share(stacks, f"[task {name}]") for name in ("ping", "pong", "brief")) > 0.1


def test_a_probe_names_tasks_that_come_and_go():
    result = board.sample(rtos.build("rtos/churn.c"), 120)
    assert_right_tasks(result.stacks)
    assert min(share(result.stacks, f"[task {name}]") for name in ("ping", "pong")) > 0.08


def test_settled_tasks_cost_a_halt_no_wait():
    halts = board.sample(rtos.build("rtos/shares.c"), 100).report["halts"]
    assert len(halts) == 100
    assert tasks.mean(halts[50:], "waits") <= 0.5


@pytest.mark.parametrize("defines", [[], ["configNUMBER_OF_CORES=2"]])
def test_the_idle_task_is_idle_whatever_its_name(defines):
    names = ['configIDLE_TASK_NAME="rest"', 'FIRST_NAME="IDLE"']
    result = board.sample(rtos.build("rtos/shares.c", None, *names, *defines), 100)
    resting = share(result.stacks, "prvIdleTask")
    assert resting > 0.5 and share(result.stacks, "[task IDLE]") > 0
    assert f"CPU load {100 * (1 - resting):.1f}%" in result.stderr


@pytest.mark.parametrize("heap", [3, 4])
def test_a_switch_in_progress_belongs_to_the_task_under_it(heap):
    elf = rtos.build("rtos/shares.c", None, "TICK_CYCLES=211", "PERIOD_TICKS=2", f"HEAP={heap}")
    stacks = board.sample(elf, 150, "--interrupts", "nested").stacks
    assert_right_tasks(stacks)
    switching = [stack for stack in stacks if "PendSV_Handler" in stack]
    assert len({stack[0] for stack in switching if stack[0].startswith("[task")} - {UNSURE}) >= 3


def test_pc_mode_names_tasks_without_halting():
    result = board.sample(rtos.build("rtos/shares.c", None, "PERIOD_TICKS=10"), 1000, "--mode=pc")
    assert not result.report["halts"]
    shares = [share(result.stacks, f"[task {name}]") for name in WORKERS]
    assert [part / sum(shares) for part in shares] == pytest.approx([0.6, 0.3, 0.1], abs=0.09)
    for root, leaf in result.stacks:
        if leaf.endswith("_Handler") or leaf in ("vTaskSwitchContext", "xTaskIncrementTick"):
            assert root == "[interrupt]"
        elif leaf == "prvIdleTask":
            assert root in ("[task IDLE]", UNSURE)
        elif leaf == "spin":
            assert root != "[task IDLE]"


@pytest.mark.parametrize("life", [3, 40])
def test_pc_mode_never_gives_a_task_the_name_of_another(life):
    elf = rtos.build("rtos/churn.c", None, f"LIFE_TICKS={life}")
    stacks = board.sample(elf, 240, "--mode=pc").stacks
    assert_right_tasks([stack for stack in stacks if stack[0] != UNSURE])
    assert life == 3 or share(stacks, "[task ping]") + share(stacks, "[task pong]") > 0.4


YIELDERS = r"""
#include "rtos/kernel.h"
static void yield_task(void *unused) { for (;;) *(volatile unsigned *)0xE000ED04 = 1 << 28; }
int main(void)
{
    for (int i = 0; i < 2; i++) task_create(yield_task, "yield", NULL, 128, NULL, 1);
    vTaskStartScheduler();
}
"""


def test_pc_mode_takes_no_task_between_two_switches_for_a_handler():
    stacks = board.sample(rtos.build(source_file(YIELDERS)), 1500, "--mode=pc").stacks
    assert tasks.roots_by_task(stacks)["yield"] <= {"yield", "?"}
    assert stacks["[interrupt]", "PendSV_Handler"]


def test_a_hostile_name_stays_one_frame_of_text():
    elf = rtos.build("rtos/shares.c", MACHINE, r'FIRST_NAME="a;b\n\033[2J\377 1"')
    stacks = parse_folded(sample(elf, samples=100).stdout)
    assert ("[task a:b\ufffd\ufffd[2J\ufffd 1]", "control_task", "spin") in stacks


def test_a_kernel_without_debug_information_is_named_in_a_warning():
    result = sample(rtos.build("rtos/shares.c", MACHINE, debug=False), samples=50)
    assert "compile tasks.c with -g" in result.stderr
    assert "[task" not in result.stdout


ON_ANOTHER_STACK = r"""
#include "rtos/kernel.h"
static volatile unsigned sink;
static uint64_t other_stack[2048];
NOINLINE static void job(void) { for (int i = 0; i < 2000; i++) sink++; }
__attribute__((naked)) static void call_on(void (*function)(void), void *top)
{
    __asm__("push {r4, lr}\n mov r4, sp\n mov sp, r1\n blx r0\n mov sp, r4\n pop {r4, pc}");
}
static void radio_task(void *unused) { for (;;) call_on(job, other_stack + 1024); }
int main(void)
{
    task_create(radio_task, "radio", NULL, 128, NULL, 2);
    vTaskStartScheduler();
}
"""


def test_a_call_on_another_stack_keeps_its_task():
    elf = rtos.build(source_file(ON_ANOTHER_STACK), MACHINE, "configRECORD_STACK_HIGH_ADDRESS=1")
    stacks = parse_folded(sample(elf, samples=20).stdout)
    assert share(stacks, "job") > 0.5
    assert all(stack[:2] == ("[task radio]", "radio_task") for stack in stacks if "job" in stack)
