"""`trace` over a firmware's whole life: from boot to exit on QEMU, and while tasks come and go."""

import json

import pytest
from harness import firmware, rtos, stub
from harness.paths import STUB
from harness.remote import MACHINE, on_qemu
from harness.run import parse_folded

HOOKS = STUB / "fpprof_trace.c"

JOB = """
#include "stub/work.h"
volatile uint32_t ticks;
void SysTick_Handler(void) { ticks++; }
NOINLINE static void first(void) { SPIN(1); }
NOINLINE static void step(void) { SPIN(100); }
NOINLINE static void last(void) { SPIN(1); }
__attribute__((constructor)) static void construct(void) { SPIN(1); }
int main(void)
{
    first();
    if (TICK) systick_start(TICK);
    for (int i = 0; i < 500; i++) step();
    SPIN(100000);
    last();
    END;
}
"""


def trace_on_qemu(elf, tmp_path, *arguments, status=0):
    files = [tmp_path / "calls.json", tmp_path / "calls.folded"]
    result = on_qemu("trace", elf, "-o", files[0], "-o", files[1], *arguments, status=status)
    table = json.loads(files[0].read_text())
    functions = {row["name"]: row for row in table["functions"]}
    return functions, table["trace"], parse_folded(files[1].read_text()), result.stderr


def job(tick, end, *more, **options):
    flags = [stub.INSTRUMENT, f"-DTICK={tick}", f"-DEND={end}"]
    sources = [firmware.source_file(JOB), HOOKS, *more]
    return firmware.build_for_qemu(sources, MACHINE, flags=flags, **options)


@pytest.mark.parametrize("tick, code, status", [(0, 0, 0), (10007, 0, 0), (10007, 1, 3)])
def test_every_call_from_boot_to_exit_is_counted_on_qemu(tick, code, status, tmp_path):
    elf = job(tick, f"semihosting_exit({code})")
    functions, summary, _, _ = trace_on_qemu(elf, tmp_path, status=status)
    calls = [functions[name]["calls"] for name in ("construct", "main", "first", "step", "last")]
    assert calls == [1, 1, 1, 500, 1]
    assert summary["lost_events"] == 0 and summary["stretches"] == 1
    if tick:
        # An instruction takes 128 ns, and SysTick counts at 25 MHz.
        assert functions["step"]["least"] == pytest.approx(400 * 3.2, rel=0.05)
        assert functions["SysTick_Handler"]["calls"] > 100


EARLY = """
#include "stub/work.h"
extern uint32_t __bss_start__[], __bss_end__[];
int main(void);
NOINLINE static void set_up_clocks(void) { SPIN(10); }
NOINLINE static void set_up_pins(void) { SPIN(10); }
FPPROF_UNTRACED void Reset_Handler(void)
{
    set_up_clocks();
    for (volatile uint32_t *word = __bss_start__; word < __bss_end__; word++) *word = 0;
    set_up_pins();
    main();
}
"""


def test_hooks_that_run_before_memory_is_cleared_count_as_lost(tmp_path):
    more = [firmware.source_file(EARLY, "early.c"), "vectors.c", "newlib_glue.c"]
    elf = job(10007, "semihosting_exit(0)", *more, runtime=False)
    functions, summary, _, _ = trace_on_qemu(elf, tmp_path)
    assert (functions["set_up_pins"]["calls"], functions["step"]["calls"]) == (1, 500)
    assert summary["lost_events"] == 2 and summary["coverage_percent"] < 100


CHURN = """
#include "rtos/kernel.h"
static volatile unsigned total;
NOINLINE static void work(void) { for (int i = 0; i < 200; i++) total++; }
static void ping_task(void *unused) { work(); vTaskDelete(NULL); }
static void pong_task(void *unused) { work(); work(); vTaskDelete(NULL); }
static void steady_task(void *unused) { for (;;) { work(); vTaskDelay(1); } }
static void parent_task(void *unused)
{
    for (;;) {
        task_create(ping_task, "ping", NULL, 256, NULL, 1);
        vTaskDelay(3);
        task_create(pong_task, "pong", NULL, 256, NULL, 1);
        vTaskDelay(3);
    }
}
int main(void)
{
    for (int i = 0; i < 4; i++) task_create(steady_task, "steady", NULL, 128, NULL, 2);
    task_create(parent_task, "parent", NULL, 128, NULL, 3);
    vTaskStartScheduler();
}
"""


def churn(machine=None, source=CHURN, tick=30011):
    """Without hooks in the idle task, which would fill the ring."""
    flags = [stub.INSTRUMENT, "-finstrument-functions-exclude-file-list=rtos/,cortex_m.h"]
    program = firmware.source_file(source)
    return rtos.build(program, machine, f"TICK_CYCLES={tick}", more=[HOOKS], flags=flags)


def task_names(stacks):
    """For each task's function, the roots under which it was seen."""
    names = {}
    for stack in stacks:
        for name in stack:
            if name.endswith("_task"):
                names.setdefault(name.removesuffix("_task"), set()).add(stack[0])
    for name, roots in names.items():
        assert roots <= {f"[task {name}]", "[task ?]"}
    return names


def test_a_reused_control_block_gives_no_false_name_on_qemu(tmp_path):
    _, summary, stacks, _ = trace_on_qemu(churn(MACHINE), tmp_path, "--duration", "30ms")
    names = task_names(stacks)
    assert all(f"[task {name}]" in names[name] for name in ("steady", "ping", "pong"))
    assert summary["lost_events"] == 0


def test_a_reused_control_block_gives_no_false_name_through_a_probe():
    board = [*stub.chip("m4"), "--probe", "mcu-link", "--gap", 10000]
    traced = stub.trace(churn(), "--events", 1000, board=board)
    names = task_names(traced.stacks)
    assert names["steady"] == {"[task steady]"} and {"ping", "pong"} <= set(names)


BURST = """
#include "fpprof.h"
#include "rtos/kernel.h"
extern volatile FpprofTrace fpprof_trace;
static volatile unsigned total;
NOINLINE static void work(void) { for (int i = 0; i < 20; i++) total++; }
NOINLINE static void flood(void) { for (int i = 0; i < 300; i++) work(); }
static void ping_task(void *unused) { work(); vTaskDelete(NULL); }
static void pong_task(void *unused) { flood(); vTaskDelete(NULL); }
static void steady_task(void *unused)
{
    for (;; vTaskDelay(1))
        for (int i = 0; i < 5; i++) work();
}
static void parent_task(void *unused)
{
    while (!fpprof_trace.gate) vTaskDelay(1);
    vTaskDelay(10);
    for (int i = 0; i < 4; i++) {
        task_create(i % 2 ? pong_task : ping_task, i % 2 ? "pong" : "ping", NULL, 256, NULL, 1);
        vTaskDelay(10);
    }
    for (;;) vTaskDelay(1000);
}
int main(void)
{
    for (int i = 0; i < 4; i++) task_create(steady_task, "steady", NULL, 128, NULL, 2);
    task_create(parent_task, "parent", NULL, 128, NULL, 3);
    vTaskStartScheduler();
}
"""


def test_coverage_recovers_once_tasks_have_come_and_gone():
    """The ring overflows among the short-lived tasks, and again whenever their stacks are listed,
    so the listing must come to an end. The board's time is modelled."""
    board = [*stub.chip("m4"), "--probe", "mcu-link", "--gap", 2000]
    traced = stub.trace(churn(source=BURST, tick=24007), "--events", 4000, board=board)
    gaps = [event for event in traced.events if event.get("name") == "[not recorded]"]
    half = max(event["ts"] for event in traced.events if event.get("name") == "work") / 2
    # The last listing comes late, and can cost an eighth of that.
    assert gaps and sum(gap["dur"] for gap in gaps if gap["ts"] > half) < 0.25 * half
    assert task_names(traced.stacks)["steady"] == {"[task steady]"}
