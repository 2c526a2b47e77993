"""`--mode count` gives the counts that assembly is known to have."""

import json
import shutil
from collections import Counter

import pytest
from harness import rtos
from harness.board import on_board
from harness.counts import count, counted_stacks, function_rows
from harness.firmware import source_file, symbols
from harness.remote import MACHINE, backtrace_functions, qemu_firmware
from harness.run import ENVIRONMENT, fpprof, parse_folded

SPIN = 2 + 2 * 100
BELOW_MAIN = {
    "spin": SPIN,
    "forward": 1,
    "forward;spin": SPIN,
    "by_pointer": 7,
    "by_pointer;leaf": 2,
    "by_pointer;forward": 1,
    "by_pointer;forward;spin": SPIN,
    "recurse": 5,
    "recurse;recurse": 5,
    "recurse;recurse;recurse": 4,
    "ping": 6 * 2 + 1,
    "ping;pong": 5,
    "far_jump": 3,
    "interrupted": 8,
    "interrupted;leaf": 2,
    "interrupted;[interrupt];IRQ0_Handler": 8,
    "interrupted;[interrupt];IRQ0_Handler;leaf": 2,
    "interrupted;[interrupt];IRQ0_Handler;[interrupt];IRQ1_Handler": 1,
    "interrupted;[interrupt];IRQ0_Handler;[interrupt];IRQ1_Handler;leaf": 2,
    "interrupted;[interrupt];IRQ2_Handler": 1,
    "catcher": 5,
    "catcher;leaf": 2,
    "catcher;passed_over": 2,
    "catcher;passed_over;thrower": 3,
    "leaf": 4,
    "switcher": 14,
    "switcher;yield": 6,
    "switcher;yield;swap": 14,
}
COROUTINE = {"coroutine": 5, "coroutine;leaf": 4, "coroutine;yield": 5, "coroutine;yield;swap": 14}
CALLS = {"main": 1, "spin": 3, "forward": 2, "leaf": 9, "recurse": 3, "ping": 6, "pong": 5}
CALLS |= {"IRQ0_Handler": 1, "IRQ1_Handler": 1, "IRQ2_Handler": 1, "catcher": 1, "far_jump": 1}
CALLS |= {"coroutine": 1, "yield": 4, "swap": 4}


def physical(stacks):
    return {";".join(stack): weight for stack, weight in stacks.items()}


@pytest.mark.parametrize("machine", ["microbit", "mps2-an505"])
def test_every_instruction_is_on_its_whole_stack_and_every_call_is_counted(machine, tmp_path):
    elf = qemu_firmware("count/known.S", machine=machine)
    table = tmp_path / "table.json"
    stacks = physical(
        counted_stacks(elf, "--interrupts", "nested", "-o", "-", "-o", table, machine=machine)
    )
    expected = {f"Reset_Handler;main;{stack}": weight for stack, weight in BELOW_MAIN.items()}
    expected |= {"Reset_Handler;main": 22, **COROUTINE}
    in_assembly = {
        stack: weight
        for stack, weight in stacks.items()
        if "semihosting_exit" not in stack and ("main" in stack or "Reset_Handler" not in stack)
    }
    assert in_assembly == expected
    rows = function_rows(table.read_text())
    assert {name: rows[name]["calls"] for name in CALLS} == CALLS
    per_call = {"spin": SPIN, "forward": SPIN + 1, "interrupted": 10, "IRQ1_Handler": 3}
    assert {name: rows[name]["total_per_call"] for name in per_call} == per_call


@pytest.mark.parametrize("machine", ["microbit", "mps2-an386"])
def test_a_longjmp_or_a_throw_lands_at_the_right_depth_of_a_recursion(machine):
    stacks = counted_stacks(qemu_firmware("count/escapes.cpp", machine=machine), machine=machine)
    assert {stack[2:] for stack in stacks if stack[-1] == "landed"} == {
        ("landed",),
        ("jumping", "jumping", "landed"),
        ("throwing", "throwing", "throwing", "landed"),
    }


def test_counts_are_those_of_the_virtual_board():
    elf = qemu_firmware("varied.c", "ROUNDS=3", machine="mps2-an385")
    board = on_board(elf, "sample", "--duration", "inf", board=["--cpu", "m3"], status=None)
    table = count(elf, "--no-inline", "--format", "json", machine="mps2-an385").stdout
    # The two choose differently among aliases, and the board runs on after the exit.
    address = {name.split(".")[0]: value for name, value in symbols(elf).items()}
    true = {
        address[name.split(".")[0]]: (counts["calls"], counts["instructions"])
        for name, counts in board.report["cores"][0]["functions"].items()
    }
    rows = function_rows(table)
    found = {address[name]: (row["calls"], row["self"]) for name, row in rows.items()}
    for name in ("semihosting_exit", "Default_Handler"):
        true.pop(address[name], None)
    del found[address["semihosting_exit"]]
    assert found == true and len(true) > 40


@pytest.mark.parametrize("kernel", ["freertos", "threadx"])
def test_tasks_that_wait_at_one_address_keep_their_own_stacks(kernel):
    elf = rtos.build("rtos/shares.c", MACHINE, kernel=kernel)
    stacks = counted_stacks(elf, "--duration", "100ms")
    spins = {stack[0]: weight for stack, weight in stacks.items() if stack[-1] == "spin"}
    turns = {"[task control]": 6000, "[task radio]": 3000, "[task logger]": 1000}
    rounds = spins["[task logger]"] // (4 * 1000 + 1)
    assert rounds > 2
    for task, each in turns.items():
        assert spins[task] // (4 * each + 1) in (rounds, rounds + 1)
        own = f"{task[6:-1]}_task"
        assert all((own in stack) <= (stack[0] == task) for stack in stacks)
    assert spins["Reset_Handler"] == 4 * 20000 + 1


def test_a_kernels_idle_loop_is_idle(tmp_path):
    stats = tmp_path / "stats.json"
    elf = rtos.build("rtos/shares.c", MACHINE)
    stacks = counted_stacks(elf, "--duration", "50ms", "--stats", stats)
    idle = sum(weight for stack, weight in stacks.items() if stack[0] == "[task IDLE]")
    assert json.loads(stats.read_text())["idle_samples"] == idle > 0


def test_a_task_in_the_memory_of_an_earlier_one_has_its_own_name():
    stacks = counted_stacks(rtos.build("rtos/churn.c", MACHINE), "--duration", "50ms")
    roots = {stack[:2] for stack in stacks if "[task" in stack[0] and "IDLE" not in stack[0]}
    names = ("parent", "ping", "pong", "brief")
    assert roots == {(f"[task {name}]", f"{name}_task") for name in names}


@pytest.mark.parametrize("bounds", [0, 1])
def test_a_system_call_stays_with_its_task_wherever_it_is_preempted(bounds):
    elf = rtos.build_system_calls(f"configRECORD_STACK_HIGH_ADDRESS={bounds}")
    stacks = counted_stacks(elf, "--duration", "200ms", machine=rtos.MPU_MACHINE)
    in_threads = {stack for stack in stacks if stack[0] not in ("Reset_Handler", "[interrupt]")}
    true = set()
    for task, depth in ("[task shallow]", 2), ("[task deep]", 12):
        call = (task, "worker", "system_call")
        true |= {call[:2], (*call, "descend", "leave_kernel")}
        true |= {(*call, *["descend"] * frames) for frames in range(depth + 2)}
        assert stacks[call] > 500
        assert stacks[call] - stacks[(*call, "descend", "leave_kernel")] in (0, 1)
    assert in_threads == true


def test_preemption_by_an_unknown_kernel_loses_no_call():
    result = count(qemu_firmware("exceptions.c"), "--format", "json")
    rows = function_rows(result.stdout)
    calls = {"task": 2, "filter": 120, "escape_once": 120, "longjmp": 120, "mix": 120 * 6}
    assert {name: rows[name]["calls"] for name in calls} == calls
    assert rows["PendSV_Handler"]["calls"] > 50


STORM = """
#include "cortex_m.h"
volatile uint32_t sink;
static uint32_t inner_runs;
NOINLINE void leaf(void) { sink++; }
void (*volatile hook)(void) = leaf;
NOINLINE void forward(void) { hook(); }
NOINLINE void work(unsigned i)
{
    switch (i % 5) {
    case 0: leaf(); sink += 3; break;
    case 1: hook(); sink *= 5; break;
    case 2: forward(); sink ^= 7; break;
    case 3: sink -= 11; break;
    case 4: sink <<= 1;
    }
}
void SysTick_Handler(void) { inner_runs++; }
void IRQ0_Handler(void) { for (unsigned i = 0; i < 5000; i++) work(i); }
int main(void)
{
    irq_enable(0, 0x80);
    systick_start(101);
    irq_pend(0);
    for (unsigned i = 0; i < 5000; i++) work(i);
    semihosting_exit(inner_runs < 1000);
}
"""


@pytest.mark.parametrize("machine", ["microbit", "mps3-an547"])
def test_an_interrupt_between_any_two_instructions_changes_no_stack(machine, tmp_path):
    elf = qemu_firmware(source_file(STORM), machine=machine, opt="-Os")
    table = tmp_path / "table.json"
    stacks = counted_stacks(elf, "--no-inline", "-o", "-", "-o", table, machine=machine)
    rows = function_rows(table.read_text())
    calls = {"work": 10000, "leaf": 6000, "forward": 2000, "IRQ0_Handler": 1}
    assert {name: rows[name]["calls"] for name in calls} == calls
    below = [
        {stack[2:]: weight for stack, weight in stacks.items() if stack[1:3] == (root, "work")}
        for root in ("main", "IRQ0_Handler")
    ]
    assert below[0] == below[1] and ("work", "forward", "leaf") in below[0]
    ticks = {stack for stack in stacks if "SysTick_Handler" in stack}
    assert ticks == {("[interrupt]", "SysTick_Handler")}


CHATTY = """
#include "cortex_m.h"
volatile uint32_t sink;
void SysTick_Handler(void) { sink++; }
int main(void)
{
    systick_start(25000);
    for (;;) {
        for (unsigned i = 0; i < 500; i++) sink += SYST_CVR & 1 ? i : sink / 3;
        semihosting_print(".");
        wait_for_interrupt();
    }
}
"""


def test_sleep_takes_virtual_time_and_printing_none_so_runs_are_identical(tmp_path):
    elf = qemu_firmware(source_file(CHATTY))
    files = [tmp_path / "first", tmp_path / "second"]
    for file in files:
        result = count(elf, "--duration", "50.5ms", "--save", file, "--format", "json")
        # One tick a millisecond, of which QEMU 7.2 sleeps through every other one.
        ticks = function_rows(result.stdout)["SysTick_Handler"]["calls"]
        assert ticks in (25, 50) and result.stderr.startswith("." * (ticks + 1) + "\n")
    assert files[0].read_bytes() == files[1].read_bytes()


def test_a_duration_is_exact_and_an_idle_loop_is_idle():
    result = count(qemu_firmware("passes.c"), "--duration", "16ms", "--idle", "idle")
    assert parse_folded(result.stdout).total() == 16_000_000 // 128
    assert "CPU load 68." in result.stderr


def test_a_qemu_that_cannot_load_the_plugin_is_named_as_the_cause(tmp_path):
    """The real QEMU, given a file that is no library."""
    wrapper = tmp_path / "qemu-system-arm"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which(wrapper.name)} "$@" 5<{wrapper}\n')
    wrapper.chmod(0o755)
    environment = {**ENVIRONMENT, "PATH": f"{tmp_path}:{ENVIRONMENT['PATH']}"}
    message = count(qemu_firmware("count/known.S"), status=3, env=environment).stderr
    assert "cannot load the plugin" in message and "sampling" in message


def test_a_recording_gives_every_output_again(tmp_path):
    elf = qemu_firmware("count/known.S")
    recording, table = tmp_path / "run.fpprof", tmp_path / "table.json"
    stacks = counted_stacks(elf, "--save", recording, "-o", "-", "-o", table)
    assert stacks["[interrupt]", "IRQ1_Handler", "leaf"] == 2
    files = [tmp_path / name for name in ("a.svg", "a.pb.gz", "a.speedscope.json", "a.md")]
    again = fpprof(
        "report", recording, "--elf", elf, "-o", "-", *(f"--output={file}" for file in files)
    )
    assert parse_folded(again.stdout) == stacks
    assert f"{stacks.total():,} instructions" in files[0].read_text()
    assert "Per call" in files[3].read_text()
    profile = json.loads(files[2].read_text())["profiles"][0]
    assert sum(profile["weights"]) == pytest.approx(0.128 * stacks.total())
    reported = fpprof("report", recording, "--format", "json").stdout
    assert function_rows(reported) == function_rows(table.read_text())


def test_each_pass_has_its_own_cost_and_stacks(tmp_path):
    recording = tmp_path / "run.fpprof"
    elf = qemu_firmware("count/known.S")
    stacks = counted_stacks(elf, "--from", "spin", "--until", "spin", "--save", recording)
    passes, weight = [], 0
    for word, *rest in (line.split() for line in recording.read_text().splitlines()):
        weight += int(rest[2] if rest[2:] else 1) if word == "s" else 0
        if word == "pass":
            passes.append((int(rest[0]), weight))
            weight = 0
    assert passes == [(SPIN + 2, SPIN + 2), (SPIN + 11, SPIN + 11)]
    assert stacks.total() == 2 * SPIN + 13
    first = counted_stacks(elf, "--from", "spin", "--until", "spin", "--passes", 1)
    assert Counter({stack[-1]: weight for stack, weight in first.items()}) == Counter(
        spin=SPIN, main=1, forward=1
    )


@pytest.mark.parametrize(
    "arguments, message",
    [([], "needs --qemu"), (["--qemu", "microbit", "--samples", 5], "--samples does not apply")],
)
def test_options_of_sampling_are_refused(arguments, message):
    elf = qemu_firmware("count/known.S")
    assert message in fpprof("sample", "--mode", "count", "--elf", elf, *arguments, status=2).stderr


@pytest.mark.parametrize(
    "end, message",
    [
        (["END=fault()"], "has crashed"),
        (["END=abort()", "TICKS"], "stuck in abort"),
        (["END=fault()", "ON_FAULT=fault()"], "locked up"),
        (["END=semihosting_exit(1)"], "exited with status 1"),
    ],
)
def test_a_firmware_that_fails_gives_status_3_and_its_counts(end, message):
    result = count(qemu_firmware("dies.c", *end), status=3)
    assert message in result.stderr
    assert any(stack[-1] == "work" for stack in parse_folded(result.stdout))


LOCKUP = """
#include "cortex_m.h"
volatile uint32_t sink;
NOINLINE void crash(void) { __asm__ volatile("udf #0"); }
NOINLINE void log_fault(void) { crash(); sink++; }
void HardFault_Handler(void) { log_fault(); sink++; }
NOINLINE void work(void) { crash(); sink++; }
int main(void) { work(); return sink; }
"""


@pytest.mark.parametrize("place", ["root", "nested"])
def test_a_lockup_has_a_backtrace(place):
    message = count(qemu_firmware(source_file(LOCKUP)), "--interrupts", place, status=3).stderr
    handler, thread = ["crash", "log_fault", "HardFault_Handler"], ["crash", "work", "main"]
    assert backtrace_functions(message) == [*handler, None, *thread, "Reset_Handler"]
    assert "locked up" in message and "interrupted by HardFault" in message


@pytest.mark.parametrize("end, status", [("blink()", 4), ("fault()", 3)])
def test_a_pass_that_never_ends_fails_the_run(end, status):
    passes = ["--from", "frame", "--until", "frame", "--duration", "50ms"]
    result = count(qemu_firmware("dies.c", f"END={end}"), *passes, status=status)
    assert "2 passes" in result.stderr
