"""`trace`, against the board's own counts and against the order of calls that the source gives."""

import json
import re
from collections import Counter

import pytest
from harness import firmware, rtos, stub
from harness.board import assert_unharmed, on_board
from harness.paths import STUB
from harness.run import fpprof, run, share

ROOT = ("Reset_Handler", "main")
# Each instruction takes a cycle. A function's own count has those that prepare its hooks' calls.
SLACK = 8
# Large packets, which cost the test less.
FAST_PROBE = ["--probe", "mcu-link"]


def assert_split(stacks, tolerance=0.025):
    work = Counter({stack: cycles for stack, cycles in stacks.items() if "work" in stack})
    for name, expected in ("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1):
        assert share(work, name) == pytest.approx(expected, abs=tolerance)


def split_paths():
    work = (*ROOT, "work")
    return {work} | {
        (*work, name, *leaf) for name in ("sixty", "thirty", "ten") for leaf in ((), ("burn",))
    }


@pytest.mark.parametrize(
    "compiler, cpu, opt, flags",
    [
        ("gcc", "m4f", "-O2", []),
        ("clang", "m33", "-O2", []),
        ("gcc", "m7", "-Os", ["-flto"]),
        ("clang", "m3", "-O0", []),
        ("gcc", "m0", "-O2", []),
    ],
)
def test_split_comes_out_with_whole_stacks_and_no_halt(compiler, cpu, opt, flags):
    elf = stub.build("stub/split.c", "trace", compiler=compiler, cpu=cpu, opt=opt, flags=flags)
    board = [*stub.chip(cpu), *FAST_PROBE, "--gap", 100000]
    traced = stub.trace(elf, "--events", 2000, board=board)
    assert_split(traced.stacks)
    assert set(traced.stacks) <= split_paths()
    assert traced.report["halts"] == []
    assert_unharmed(traced.report)
    assert traced.summary["stretches"] > 1 and traced.summary["lost_events"] > 0
    assert traced.summary["clock"] == ("SysTick" if cpu == "m0" else "CYCCNT")

    true = stub.true_counts(traced.report)
    burn = traced.functions["burn"]
    assert burn["greatest"] - burn["least"] == 5 * 400
    mean = true["burn"]["instructions"] / true["burn"]["calls"]
    assert burn["least"] + 7 * 400 / 3 == pytest.approx(mean, abs=3 * SLACK)
    assert traced.functions["ten"]["least"] == traced.functions["ten"]["greatest"]


def test_coverage_is_the_share_of_the_time_that_was_recorded():
    elf = stub.build("stub/split.c", "trace")
    traced = stub.trace(elf, "--events", 2000, board=["--gap", 100000, "--boot", 20000])
    in_hooks = traced.summary["events"] * traced.summary["hook_cycles"]
    recorded = sum(traced.stacks.values()) + in_hooks
    # The board's cycles include those of attaching and leaving, so they give only a lower bound.
    coverage = traced.summary["coverage_percent"] / 100
    assert 0.01 < recorded / traced.report["cores"][0]["cycles"] <= coverage < 0.5
    # This firmware makes events at an even rate.
    events, lost = traced.summary["events"], traced.summary["lost_events"]
    assert coverage == pytest.approx(events / (events + lost), rel=0.2)


def test_interrupts_are_left_out_of_the_calls_that_they_interrupt():
    elf = stub.build("stub/split.c", "trace", "TICK=997")
    traced = stub.trace(elf, "--events", 1500, board=["--gap", 50000])
    handler = ("[interrupt]", "SysTick_Handler")
    assert set(traced.stacks) <= split_paths() | {handler, (*handler, "keep_time")}
    assert_split(traced.stacks)
    # Up to five interrupts of 200 cycles fall in the longest call.
    assert traced.functions["burn"]["greatest"] == pytest.approx(2400, abs=8 * SLACK)
    assert traced.functions["keep_time"]["greatest"] == pytest.approx(196, abs=SLACK)


def test_narrow_clock_of_the_firmware_wraps_unnoticed():
    elf = stub.build("stub/split.c", "trace", "CLOCK_BITS=12")
    traced = stub.trace(elf, "--events", 800, "--clock-bits", 12)
    assert traced.summary["clock"] == "fpprof_trace_clock"
    assert traced.functions["burn"]["greatest"] == pytest.approx(2400, abs=2 * SLACK)
    assert_split(traced.stacks)

    unaware = stub.trace(elf, "--events", 800)
    assert "--clock-bits" in unaware.stderr
    assert unaware.functions["burn"]["greatest"] <= 2400 + 2 * SLACK


def test_cyccnt_wraps_unnoticed():
    elf = stub.build("stub/split.c", "trace", "UNIT=5000", "FIRST_CYCCNT=-2000000")
    traced = stub.trace(elf, "--events", 200)
    assert traced.summary["stretches"] == 1 and traced.report["cores"][0]["cycles"] > 3000000
    assert sum(traced.stacks.values()) > 3000000
    for name in "sixty", "thirty", "ten":
        row = traced.functions[name]
        assert row["least"] == row["greatest"] and row["timed_calls"] >= row["calls"] - 1


def test_counter_is_any_word_that_counts_up():
    elf = stub.build("stub/split.c", "trace", "TICK=997")
    traced = stub.trace(elf, "--events", 200, "--counter", "level")
    assert traced.summary["clock"] == "--counter" and traced.functions["burn"]["calls"] > 0
    result = on_board(elf, "trace", "--counter", "0x30000000", status=2)
    assert "no word at 0x30000000" in result.stderr
    assert_unharmed(result.report)


def tangle_calls(rounds, jumps):
    """The path of each call that tangle.c makes under `run`, in order."""
    seed = 1

    def draw(limit):
        nonlocal seed
        seed = (seed * 1103515245 + 12345) % 2**32
        return (seed >> 16) % limit

    def call(name, *callees):
        return [(name,)] + [(name, *path) for paths in callees for path in paths]

    def recurse(depth):
        return call("recurse", recurse(depth - 1) if depth else [], call("inlined", leaf))

    def fall(depth):
        return call("fall", fall(depth - 1) if depth else [], [] if jumps else leaf)

    leaf = call("leaf")
    large = call("large", leaf)
    choices = [
        lambda: recurse(draw(4)),
        lambda: large,
        lambda: call("search", call("compare", leaf)),
        lambda: call("guard", 2 * call("attempt", fall(draw(3))), large),
    ]
    return [(*ROOT, *path) for path in call("run", *(choices[draw(4)]() for _ in range(rounds)))]


def stretches_of_calls(events):
    """For each stretch of a chrome trace, the path of each call that the thread made in it."""
    (thread,) = (e["tid"] for e in events if e.get("args", {}).get("name") == "thread")
    stretches, path = [[]], ()
    for event in events:
        if event["ph"] == "X":
            assert path == ()
            stretches.append([])
        elif event["tid"] == thread and event["ph"] == "B":
            path += (event["name"],)
            stretches[-1] += [] if "args" in event else [path]
        elif event["tid"] == thread and event["ph"] == "E":
            assert path[-1] == event["name"]
            path = path[:-1]
    return stretches


TANGLES = [
    ("gcc", "m4f", "-O2", ["JUMPS=1"]),
    ("gcc", "m3", "-O0", ["JUMPS=1"]),
    ("gcc", "m0", "-Os", ["JUMPS=0"]),
    ("clang", "m33", "-O2", ["JUMPS=1"]),
    ("clang", "m0plus", "-O1", ["JUMPS=1"]),
]


def tangle(compiler, cpu, opt, *defines):
    return stub.build("stub/tangle.c", "trace", *defines, compiler=compiler, cpu=cpu, opt=opt)


@pytest.mark.parametrize("compiler, cpu, opt, defines", TANGLES)
def test_counts_are_the_true_ones_when_the_host_keeps_up(compiler, cpu, opt, defines):
    elf = tangle(compiler, cpu, opt, *defines, "ROUNDS=14", "PAUSE=3000", "TICK=20011", "LINGERS=1")
    traced = stub.trace(elf, "--events", 550, board=[*stub.chip(cpu), "--gap", 2000])
    assert traced.summary["lost_events"] == 0 and traced.functions["linger"]["calls"] > 0
    (paths,) = stretches_of_calls(traced.events)
    assert [path for path in paths if "run" in path] == tangle_calls(14, "JUMPS=1" in defines)
    true = stub.true_counts(traced.report)
    for name in "leaf recurse large compare fall guard SysTick_Handler urgent_work".split():
        assert traced.functions[name]["calls"] == true[name]["calls"] > 0
    assert traced.functions["leaf"]["greatest"] == pytest.approx(12000, abs=6 * SLACK)


@pytest.mark.parametrize("compiler, cpu, opt, defines", TANGLES)
def test_gaps_jumps_and_interrupts_give_no_false_call(compiler, cpu, opt, defines):
    elf = tangle(compiler, cpu, opt, *defines, "TICK=1499", "FPPROF_TRACE_EVENTS=128")
    traced = stub.trace(elf, "--events", 1200, board=[*stub.chip(cpu), *FAST_PROBE])
    true = tangle_calls(5000, "JUMPS=1" in defines)
    stretches = [[p for p in paths if "run" in p] for paths in stretches_of_calls(traced.events)]
    assert len(stretches) > 8 and sum(map(len, stretches)) > 200

    # Each stretch is an unbroken part of the true order, after the one before it.
    letters = {path: chr(65 + number) for number, path in enumerate(set(true))}
    text, position = "".join(letters[path] for path in true), 0
    for paths in stretches:
        position = text.index("".join(letters[path] for path in paths), position) + len(paths)

    tick, urgent = ("SysTick_Handler", "tick_work", "irq_pend"), ("IRQ1_Handler", "urgent_work")
    handlers = {("[interrupt]", *path[:n]) for path in (tick, urgent) for n in (1, 2, 3)}
    setting_up = {ROOT, (*ROOT, "systick_start"), (*ROOT, "irq_enable")}
    assert not set(traced.stacks) - set(true) - handlers - setting_up


def test_without_debug_information_only_inlined_callers_can_be_missing():
    elf = stub.build("stub/tangle.c", "trace", "JUMPS=1", debug=False)
    true = set(tangle_calls(200, True))
    outlined = {tuple(name for name in path if name not in ("attempt", "inlined")) for path in true}
    stacks = set(stub.trace(elf, "--events", 1500, board=FAST_PROBE).stacks)
    assert (*ROOT, "run", "guard", "large") in stacks and stacks <= true | outlined


SHIFTING = """
#include "stub/work.h"
static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
NOINLINE static void leaf(void) { SPIN(50); }
NOINLINE static void grow(int n) { volatile char *p = __builtin_alloca(n); *p = 0; leaf(); *p = 1; }
volatile int five = 5, result;
int main(void) { for (;;) { result = fib(five); grow(8 * five); } }
"""


def test_alloca_and_a_function_inlined_in_itself():
    elf = stub.build(firmware.source_file(SHIFTING), "trace", opt="-O3")
    traced = stub.trace(elf, "--events", 900, board=FAST_PROBE)
    recursion = {ROOT + ("fib",) * depth for depth in range(6)}
    assert set(traced.stacks) == recursion | {(*ROOT, "grow"), (*ROOT, "grow", "leaf")}
    for name in "fib", "grow":
        assert traced.functions[name]["timed_calls"] > 0.8 * traced.functions[name]["calls"]


def test_lost_events_are_counted():
    elf = tangle("gcc", "m4f", "-O2", "ROUNDS=50")
    summary = stub.trace(elf, "--events", 1, board=["--gap", 300000]).summary
    assert summary["lost_events"] > 0
    assert summary["events"] + summary["lost_events"] == 2 * len(tangle_calls(50, False))


def test_calls_are_the_same_on_qemu():
    sources = ["stub/tangle.c", STUB / "fpprof_trace.c"]
    flags = [stub.INSTRUMENT, "-DJUMPS=1", "-DROUNDS=30", "-DFPPROF_TRACE_EVENTS=1024"]
    elf = firmware.build_for_qemu(sources, "mps3-an547", flags=flags)
    arguments = ["--qemu", "mps3-an547", "--elf", elf, "--duration", "100ms", "--format", "chrome"]
    events = json.loads(fpprof("trace", *arguments).stdout)["traceEvents"]
    assert stretches_of_calls(events) == [[ROOT, *tangle_calls(30, True)]]


THROWER = """
#include "stub/work.h"
extern "C" {
NOINLINE void thrower() { SPIN(500); throw 1; }
NOINLINE void middle() { thrower(); NO_TAIL_CALL(); }
NOINLINE void recover() { volatile char large[200]; large[0] = 0; SPIN(500); }
}
int main() { for (;;) try { middle(); } catch (int) { recover(); } }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_exceptions_leave_no_stale_caller(compiler):
    elf = stub.build(firmware.source_file(THROWER, "main.cpp"), "trace", compiler=compiler)
    paths = [(), ("middle",), ("middle", "thrower"), ("recover",)]
    stacks = set(stub.trace(elf, "--events", 100).stacks)
    assert (*ROOT, "recover") in stacks and stacks <= {(*ROOT, *path) for path in paths}


VANDAL = """
#include "stub/work.h"
extern uint32_t fpprof_trace_slots[];
NOINLINE static void spoil(uint32_t at, uint32_t word) { fpprof_trace_slots[at % 1536] = word; }
int main(void)
{
    for (uint32_t seed = 1;; seed = seed * 1664525 + 1013904223)
        spoil(seed >> 8, fpprof_trace_slots[(seed >> 8) % 1536] + (seed >> 28 ? 0 : 24));
}
"""


def test_ring_that_the_firmware_overwrites_does_no_harm():
    elf = stub.build(firmware.source_file(VANDAL), "trace")
    traced = stub.trace(elf, "--events", 2000, board=FAST_PROBE)
    assert traced.functions["spoil"]["calls"] > 500
    assert_unharmed(traced.report)


# The workers leave the idle task, which would soon fill the ring, little time.
BUSY = ["PERIOD_TICKS=11"]
KERNEL_BOARD = [*stub.chip("m4"), *FAST_PROBE]


def traced_kernel(*defines, **options):
    flags = [stub.INSTRUMENT]
    more = [STUB / "fpprof_trace.c"]
    return rtos.build("rtos/shares.c", None, *defines, more=more, flags=flags, **options)


def assert_tasks_keep_their_calls(stacks):
    for stack in stacks:
        assert sum(name.endswith("_task") for name in stack) <= 1, stack
        assert "spin" not in stack[:-1] and not ("[interrupt]" in stack and "spin" in stack), stack


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_tasks_have_their_own_calls_and_times(compiler):
    elf = traced_kernel(*BUSY, "FPPROF_TRACE_EVENTS=1500", compiler=compiler)
    traced = stub.trace(elf, "--events", 2500, board=KERNEL_BOARD)
    assert_tasks_keep_their_calls(traced.stacks)
    assert not any("[truncated]" in stack for stack in traced.stacks)
    spins = {stack for stack in traced.stacks if stack[-1] == "spin"}
    assert spins == {(f"[task {n}]", f"{n}_task", "spin") for n in ("control", "radio", "logger")}
    # Each is preempted again and again, and takes far longer than this from entry to exit.
    assert traced.functions["spin"]["least"] == pytest.approx(4000, rel=0.02)
    assert traced.functions["spin"]["greatest"] == pytest.approx(24000, rel=0.02)
    assert "no known call" not in traced.stderr


def test_unknown_kernel_gives_no_false_call(tmp_path):
    known, elf = traced_kernel(*BUSY), tmp_path / "unknown.elf"
    run(["arm-none-eabi-objcopy", "--redefine-sym", "pxCurrentTCB=on_the_cpu", known, elf])
    traced = stub.trace(elf, "--events", 1200, board=KERNEL_BOARD)
    assert_tasks_keep_their_calls(traced.stacks)
    assert {stack[-2] for stack in traced.stacks if stack[-1] == "spin"} >= {"control_task"}

    told = stub.trace(elf, "--events", 1000, "--task-variable", "on_the_cpu", board=KERNEL_BOARD)
    assert_tasks_keep_their_calls(told.stacks)
    # A short trace may miss a task, but each that it has is one root, and each root one task.
    pairs = {(stack[0], stack[-2]) for stack in told.stacks if stack[-1] == "spin"}
    assert len(pairs) == len(dict(pairs)) == len({task for _, task in pairs}) >= 2


TI_STYLE = """
#include "stub/work.h"
#define HOOKED(name, body) \\
    NOINLINE static void name(void) { __entry_hook(name); body; __exit_hook(name); }
HOOKED(inner, SPIN(100))
HOOKED(outer, inner(); inner())
int main(void) { for (;;) outer(); }
"""


def test_hooks_that_take_only_the_function():
    elf = firmware.build([firmware.source_file(TI_STYLE), STUB / "fpprof_trace.c"])
    traced = stub.trace(elf, "--events", 600, board=["--gap", 100000])
    assert set(traced.stacks) <= {ROOT, (*ROOT, "outer"), (*ROOT, "outer", "inner")}
    assert traced.functions["inner"]["greatest"] == pytest.approx(400, abs=SLACK)
    assert traced.functions["outer"]["least"] == pytest.approx(800, abs=3 * SLACK)


UNPRIVILEGED = """
#include "stub/work.h"
NOINLINE static void work(void) { SPIN(100); }
int main(void) { __asm__ volatile("msr control, %0\\n isb" :: "r"(1)); for (;;) work(); }
"""


def test_unprivileged_code_is_not_harmed():
    elf = stub.build(firmware.source_file(UNPRIVILEGED), "trace", cpu="m3")
    result = on_board(elf, "trace", "--duration", "200ms", board=stub.chip("m3"), status=4)
    assert "unprivileged" in result.stderr
    assert all(frame["exception"] == 0 for frame in result.report["cores"][0]["stack"])


def test_tracing_goes_on_after_a_reset():
    elf = stub.build("stub/split.c", "trace")
    traced = stub.trace(elf, "--events", 2000, board=["--fault", "reset@0+4000"])
    assert traced.report["resets"] == 1 and "was reset" in traced.stderr
    assert set(traced.stacks) <= split_paths() | {ROOT}


def test_every_output_agrees(tmp_path):
    files = [tmp_path / name for name in ("a.txt", "a.svg", "a.speedscope.json", "a.fpprof")]
    arguments = ["-o", files[0], "-o", files[1], "-o", files[2], "--save", files[3]]
    elf = stub.build("stub/split.c", "trace")
    traced = stub.trace(elf, "--events", 300, *arguments, via="openocd")
    burn = traced.functions["burn"]
    assert re.search(rf"{burn['calls']} +{burn['self']:,} .* burn\n", files[0].read_text())
    assert "% of the time" in files[0].read_text()
    assert "sixty" in files[1].read_text() and "sixty" in files[2].read_text()
    folded = fpprof("report", files[3], "--format", "folded").stdout
    assert f"work;sixty;burn {traced.stacks[(*ROOT, 'work', 'sixty', 'burn')]}\n" in folded


def test_an_empty_trace_keeps_an_older_file_and_names_the_cause(tmp_path):
    elf = stub.build(firmware.source_file("int main(void) { for (;;) {} }"), "trace")
    older = tmp_path / "calls.txt"
    older.write_text("older")
    result = on_board(elf, "trace", "--duration", "10ms", "-o", older, status=4)
    assert stub.INSTRUMENT in result.stderr and older.read_text() == "older"


def test_naked_function_that_the_compiler_instrumented_is_named():
    source = '__attribute__((naked)) void SVC_Handler(void) { __asm__("bx lr"); } int main(void) {}'
    elf = stub.build(firmware.source_file(source), "trace", compiler="clang")
    result = on_board(elf, "trace", "--duration", "10ms", status=4)
    assert "SVC_Handler is naked" in result.stderr


@pytest.mark.parametrize(
    "part, arguments, complaint",
    [
        ("paint", [], "link firmware-stub/fpprof_trace.c"),
        ("trace", ["--task-variable", "main"], "neither a variable"),
        ("trace", ["--task-variable", "0x40000000"], "not in the firmware's RAM"),
        ("trace", ["--clock-bits", "33"], "--clock-bits"),
    ],
)
def test_wrong_usage_is_refused_before_any_probe_is_sought(part, arguments, complaint):
    elf = stub.build("stub/split.c", part)
    assert complaint in fpprof("trace", "--elf", elf, *arguments, status=2).stderr
