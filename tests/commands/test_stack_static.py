"""`stack --static`. Right answers come from construction, the virtual core's sp, paint, and GCC."""

import json

import pytest
from harness import rtos
from harness.bounds import judge_bounds, main_depth, observe, stacks, static
from harness.firmware import Layout, build, build_for_qemu, source_file, symbols
from harness.frame_sizes import usage_folder
from harness.run import fpprof
from harness.unwinding import Build

BASIC_FRAME, FLOAT_FRAME = 36, 108
BRIEF_RUN = ("--instructions", 20000)
TOOLCHAINS = [
    ("clang", "m0", "-Oz"),
    pytest.param("clang", "m33", "-O2", marks=pytest.mark.long),
    pytest.param("gcc", "m0", "-Os", marks=pytest.mark.long),
    pytest.param("gcc", "m4f", "-O2", marks=pytest.mark.long),
    pytest.param("gcc", "m33", "-O0", marks=pytest.mark.long),
]


def bounds(report):
    return {function["name"]: function["bound"] for function in report["functions"]}


def depths(elf, cpu, *options):
    seen = observe(elf, "--cpu", cpu, *BRIEF_RUN, *options)
    return {name: seen["depths"].get(address) for name, address in symbols(elf).items()}


def gate(elf, *options, status):
    return fpprof("stack", "--static", "--elf", elf, *options, status=status)


@pytest.fixture(scope="module")
def shapes():
    return build("bound/shapes.S", cpu="m3", link_flags=["-Wl,--no-gc-sections"])


def test_assembly_has_the_depths_that_it_was_written_to_have(shapes):
    expected = {
        "tail_call": 96,
        "falls_through": 104,
        "falls_after_call": 112,
        "enters_midway": 136,
        "entered_midway": 112,
        "two_depths": 80,
        "conditional_return": 104,
        "table_to_function": 96,
        "calls_prologue": 144,
        "local_calls": 128,
        "by_movw": 104,
        "by_adr": 200,
        "veneer": 96,
        "large_frame": 70000,
        "realigns": 132,
        "below_sp": 64,
        "ping": 96,
        "pong": 96,
    }
    found = bounds(static(shapes))
    assert {name: found[name] for name in expected} == expected


def test_what_cannot_be_followed_is_named_and_has_no_bound(shapes):
    causes = {
        "by_alloca": "alloca",
        "pushes_in_loop": "a push in a loop",
        "takes_new_stack": "sp is set from a register",
        "sets_msp": "sp is set from a register",
        "computed_jump": "a computed jump",
        "computed_call": "an unknown pointer",
        "calls_rom": "outside the ELF",
        "calls_rom_table": "outside the ELF",
        "push_in_hex": "an unknown instruction",
        "foreign_svc": "an SVC",
        "recurses": "recurses > recurses_too > recurses",
    }
    rows = stacks(static(shapes, *(f"--task={name}" for name in causes)))
    for name, cause in causes.items():
        (sentence,) = rows[name]["unresolved"]
        assert cause in sentence and name in sentence
        assert (rows[name]["bound"], rows[name]["path"]) == (None, [])


def test_options_supply_what_the_elf_does_not_show(shapes):
    claims = ["--recursion=recurses=5", "--calls=computed_call=takes_8, takes_96"]
    claims += ["--assume=by_alloca=1K", "--assume=[outside]=48", "--calls=takes_8=far_case"]
    report = static(shapes, *claims, "--task=recurses")
    found = bounds(report)
    assert found["recurses"] == 5 * (8 + 16) + 96
    assert found["recurses_too"] == 16 + found["recurses"]
    assert found["takes_8"] == 8 + 96
    assert found["computed_call"] == 8 + found["takes_8"]
    assert (found["by_alloca"], found["calls_rom"], found["foreign_svc"]) == (1024, 48, 48)
    row = stacks(report)["recurses"]
    assert sum(row["path_bytes"]) == row["bound"] and "[recursion]" in row["path"]


@pytest.mark.parametrize(
    "options, message",
    [
        (["--recursion=recurse=2"], "did you mean 'recurses'"),
        (["--calls=veneer=nothing_like_it"], "no function 'nothing_like_it'"),
        (["--recursion=recurses=0"], "--recursion cannot be"),
        (["--calls=veneer"], "--calls cannot be"),
        (["--limit=mian=80%"], "names no stack"),
        (["--duration=1s"], "--duration does not go with it"),
        (["--qemu=mps2-an385"], "--qemu does not go with it"),
    ],
)
def test_wrong_options_are_refused(shapes, options, message):
    assert message in gate(shapes, *options, status=2).stderr


@pytest.mark.parametrize("compiler, cpu, opt", TOOLCHAINS)
def test_a_pointer_that_the_elf_proves_gives_the_very_depth(compiler, cpu, opt):
    # Merged with one whose address is passed on, a variable could be set from anywhere.
    flags = ["-mno-global-merge"] if compiler == "clang" else []
    elf = build("bound/pointers.c", compiler, cpu, opt, flags)
    found, seen = bounds(static(elf)), depths(elf, cpu)
    for way in ("table", "biased_table", "variable", "argument", "result", "choice"):
        assert found[f"via_{way}"] == seen[f"via_{way}"] >= 200, way
    assert found["via_heap"] >= seen["via_heap"] >= 2000


HIDDEN = ["local", "aliased_variable", "copy", "packed", "passed_table", "long_jump"]
HIDDEN += ["fifth_argument"]


@pytest.mark.parametrize("compiler, cpu, opt", TOOLCHAINS)
def test_a_pointer_that_gets_out_of_sight_is_still_counted(compiler, cpu, opt):
    for number, way in enumerate(HIDDEN, 2):
        elf = build("bound/pointers.c", compiler, cpu, opt, [f"-DDEEPEST={number}"])
        assert bounds(static(elf))[f"via_{way}"] >= 2000, way


@pytest.mark.parametrize(
    "compiler, cpu, opt, flags",
    [
        ("gcc", "m4f", "-O2", []),
        ("gcc", "m0", "-O2", ["-mpure-code"]),
        pytest.param("gcc", "m0", "-O0", [], marks=pytest.mark.long),
        pytest.param("gcc", "m4f", "-O3", ["-flto", "-fno-data-sections"], marks=pytest.mark.long),
        pytest.param("clang", "m0", "-Oz", [], marks=pytest.mark.long),
        pytest.param("clang", "m33", "-O2", ["-fno-data-sections"], marks=pytest.mark.long),
    ],
)
def test_no_callback_goes_past_a_bound(compiler, cpu, opt, flags):
    elf = build("bound/callbacks.c", compiler, cpu, opt, flags, layout=Layout(flash=0))
    found, seen = bounds(static(elf)), depths(elf, cpu)
    ways = [name for name in found if name.startswith("via_")]
    assert sum(found[name] is not None for name in ways) >= len(ways) - 2 >= 19
    for name in ways:
        assert seen[name] >= 200 and (found[name] is None or found[name] >= seen[name]), name
    # These lead to any function that is out of sight, so another could stand in for the right one.
    for way in ("queue", "integer", "offset"):
        bound = bounds(static(elf, f"--assume=in_{way}=9000"))[f"via_{way}"]
        assert bound is None or bound >= 9000, way


@pytest.mark.parametrize("compiler, cpu, opt", TOOLCHAINS)
def test_a_virtual_call_leads_only_to_its_slot(compiler, cpu, opt):
    elf = build("bound/virtuals.cpp", compiler, cpu, opt, ["-fno-exceptions", "-fno-rtti"])
    assert bounds(static(elf))["via_vtable"] == depths(elf, cpu)["via_vtable"] >= 300


def test_a_landing_pad_is_counted():
    elf = build("bound/virtuals.cpp")
    found = bounds(static(elf, "--assume=__cxa_*=1000"))
    assert found["via_landing_pad"] == depths(elf, "m4f")["via_landing_pad"] >= 9000


@pytest.fixture(scope="module")
def nesting():
    return build("bound/nesting.c")


@pytest.mark.parametrize("cpu, frame", [("m4f", FLOAT_FRAME), ("m0", BASIC_FRAME)])
def test_the_main_stack_holds_every_handler_at_once(cpu, frame):
    elf = build("bound/nesting.c", cpu=cpu)
    main = stacks(static(elf))["main"]
    depth = main_depth(elf, observe(elf, "--cpu", cpu, *BRIEF_RUN))
    handlers = [name for name in main["path"] if name.endswith("_Handler")]
    assert handlers[1:4] == ["IRQ2_Handler", "IRQ1_Handler", "IRQ0_Handler"]
    assert main["path"][:3] == ["Reset_Handler", "main", "work"]
    assert sum(main["path_bytes"]) == main["bound"]
    # The run lacks an unused vector, a HardFault and an NMI, and may need no padding.
    slack = main["bound"] - depth - 3 * frame
    assert 0 <= slack <= (12 if cpu == "m4f" else 200)


def test_priorities_and_a_limit_on_nesting_leave_handlers_out(nesting):
    rows = stacks(report := static(nesting))
    assert "any handler may interrupt any other" in report["notes"][0]
    names = ("main", "IRQ0_Handler", "IRQ1_Handler")
    whole, first, second = (rows[name]["bound"] for name in names)
    equal = static(nesting, "--priority=IRQ0_Handler=2", "--priority=IRQ1_Handler=2")
    assert stacks(equal)["main"]["bound"] == whole - first
    flat = stacks(static(nesting, "--nesting=1"))["main"]["bound"]
    assert flat == whole - first - second - FLOAT_FRAME


@pytest.mark.parametrize("way", [1, 2])
def test_a_handler_in_a_vector_table_in_ram_is_counted(way):
    elf = build("bound/nesting.c", flags=[f"-DINSTALLED={way}"])
    rows = stacks(static(elf, "--nesting=3"))
    assert rows["[installed]"]["path"] == ["[interrupt]", "[installed]", "installed"]
    assert rows["main"]["bound"] >= main_depth(elf, observe(elf, "--cpu", "m4f", *BRIEF_RUN)) > 1300


PICO_LAYOUT = Layout(flash=0x10000100)


def test_the_pico_sdk_calls_only_what_it_is_given():
    elf = build("bound/pico_sdk.c", cpu="m0", layout=PICO_LAYOUT, link_flags=["-Wl,-u,fadd_shim"])
    asked = gate(elf, "--limit=100%", status=4).stdout
    assert "by adding: --assume '[outside]=BYTES'\n" in asked and "add --nesting 2" in asked
    report = static(elf, "--assume=[outside]=40")
    rows, found = stacks(report), bounds(report)
    assert rows["[installed]"]["path"][2:4] == ["alarm_pool_irq_handler", "on_alarm"]
    assert rows["[installed]"]["bound"] == BASIC_FRAME + 8 + found["alarm_pool_irq_handler"]
    assert found["on_alarm"] < found["alarm_pool_irq_handler"] < found["unrelated"]
    assert found["write_lcd"] < found["stdio_flush"] < found["on_alarm"]
    assert found["fadd_shim"] <= found["add_floats"] < found["write_lcd"]
    # Four priorities, HardFault and NMI.
    assert rows["main"]["path"].count("[interrupt]") == 6


def test_a_callback_that_is_not_known_may_be_any_function():
    elf = build("bound/pico_sdk.c", cpu="m0", flags=["-DHIDDEN"], layout=PICO_LAYOUT)
    report = static(elf, "--assume=[outside]=40", "--recursion=alarm_pool_irq_handler=1")
    assert bounds(report)["alarm_pool_irq_handler"] > bounds(report)["unrelated"]


def test_the_options_that_a_bound_needs_are_named(shapes):
    tasks = ["--task=recurses", "--task=by_alloca", "--task=computed_call"]
    options = "--recursion 'recurses=N' --assume 'by_alloca=BYTES' --calls 'computed_call=CALLEE"
    assert options in gate(shapes, *tasks, status=0).stdout


SPLIT = """
volatile char sink;
static void split(int rare) {
    if (__builtin_expect(!rare, 1)) return;
    volatile char bytes[400];
    for (int i = 0; i < 400; i++) sink = bytes[i] = sink / rare + bytes[sink] % rare;
}
void (*volatile pointer)(int) = split;
void other(void) { split(sink); split(sink); }
int main(void) { pointer(1); sink = 0; }
"""


def test_a_function_that_gcc_splits_is_one_step_of_a_path():
    elf = build(source_file(SPLIT), link_flags=["-Wl,--no-gc-sections"])
    assert "split.part.0" in symbols(elf)
    main = stacks(static(elf))["main"]
    assert main["path"].count("split") == 1
    assert main["path_bytes"][main["path"].index("split")] == depths(elf, "m4f")["split.part.0"]


def test_secure_code_has_room_for_all_its_registers():
    source = "__attribute__((cmse_nonsecure_entry)) int enter(int x) { return x + 1; }\n"
    source += "volatile float x; int main(void) { return x * enter(1); }"
    link = ["-Wl,--section-start=.gnu.sgstubs=0x08010000"]
    elf = build(source_file(source), cpu="m33", flags=["-mcmse"], link_flags=link)
    # The signature and r4 to r11, the basic frame, s0 to s31 with FPSCR, and padding.
    assert stacks(static(elf))["Default_Handler"]["bound"] == 40 + 32 + 136 + 4


def test_the_gate_passes_only_a_bound_within_its_limit(nesting, shapes):
    bound = stacks(static(nesting))["main"]["bound"]
    gate(nesting, f"--limit=main={bound}", "--limit=80%", "--limit=IRQ0_Handler=1K", status=0)
    over = gate(nesting, f"--limit=main={bound - 1}", status=1)
    assert f"main may use {bound} bytes" in over.stderr and "work" in over.stdout
    gate(nesting, "--limit=1%", status=1)
    none = gate(shapes, "--task=recurses=9999", "--limit=100%", status=4)
    assert "recurses has no bound" in none.stderr
    assert "no known size" in gate(shapes, "--task=ping", "--limit=80%", status=4).stderr


@pytest.mark.parametrize(
    "machine", ["mps2-an385", pytest.param("microbit", marks=pytest.mark.long)]
)
def test_tasks_are_found_and_a_live_run_shows_their_bounds(machine):
    elf = rtos.build("bound/tasks.c", machine)
    rows = stacks(static(elf))
    tasks = {name: (row["task"], row["size"]) for name, row in rows.items() if row["task"]}
    assert tasks == {
        "blink": ("led", 400),
        "listen": ("helped", 800),
        "prvIdleTask": ("IDLE", None),
        "first_listed": ("listed", 600),
        "second_listed": ("listed", 600),
    }
    live = fpprof("stack", "--qemu", machine, "--elf", elf, "--duration=20ms", "--format=json")
    measured = stacks(json.loads(live.stdout))
    entries = {"led": "blink", "helped": "listen", "IDLE": "prvIdleTask", "main": "main"}
    for name, entry in entries.items():
        assert measured[name]["bound"] == rows[entry]["bound"] >= measured[name]["used"]
        assert name in ("main", "IDLE") or measured[name]["bound"] <= measured[name]["used"] + 32


def test_a_task_with_an_unknown_entry_keeps_a_limit_on_all_from_passing():
    elf = rtos.build("bound/tasks.c", "mps2-an385", "HIDDEN")
    result = gate(elf, "--limit=100%", status=4)
    assert "main passes xTaskCreate an entry that is not known" in result.stdout
    gate(elf, "--limit=100%", "--task=prvIdleTask=512", status=4)
    gate(elf, "--limit=100%", "--task=prvIdleTask=512", "--task=first_listed", status=0)


CALLBACKS = """
#include "cortex_m.h"
typedef struct { void (*run)(void *); void *next; } Stage;
volatile char sink;
NOINLINE void pass_on(void *next) { Stage *stage = next; stage->run(stage->next); sink++; }
NOINLINE void store(void *next) { volatile char bytes[500]; sink = bytes[0] = !next; }
NOINLINE void unused(void *next) { volatile char bytes[900]; sink = bytes[0] = !next; }
NOINLINE void filter(void *next) { Stage *stage = next; stage->run(stage->next); sink--; }
Stage stages[] = { { filter, &stages[1] }, { store }, { unused }, { pass_on } };
int main(void) { pass_on(stages); semihosting_exit(0); }
"""


def test_a_recording_rules_out_recursion_and_nothing_else(tmp_path):
    elf, recording = build_for_qemu(source_file(CALLBACKS), "mps2-an385"), tmp_path / "run.fpprof"
    assert "possible recursion through a pointer" in stacks(static(elf))["main"]["unresolved"][0]
    fpprof("sample", "--qemu=mps2-an385", "--elf", elf, "--mode=count", "--save", recording)
    report = static(elf, "--calls-from", recording)
    assert stacks(report)["main"]["path"][2:5] == ["pass_on", "filter", "unused"]
    assert any("recording" in note for note in report["notes"])
    (tmp_path / "other.folded").write_text("elsewhere;other 1\n")
    refusal = gate(elf, "--calls-from", tmp_path / "other.folded", status=2)
    assert "no call by a function of this firmware" in refusal.stderr


@pytest.mark.parametrize("library", ["-lc", "-lc_nano"])
def test_printf_has_a_bound(library):
    source = '#include <stdio.h>\nint main(void) { for (;;) fprintf(stderr, "%f", 1.5); }'
    elf = build(source_file(source), link_flags=[library])
    report = static(elf)
    assert any("printf_r" in name for name in stacks(report)["main"]["path"])
    assert any("newlib" in note for note in report["notes"])


def test_no_run_passes_a_bound_and_frames_are_those_of_gcc():
    variant = Build("varied.c", "gcc", "m4f", "-O2")
    board = ["--cpu", "m4f", "--instructions", 100000]
    verdict = judge_bounds(variant.elf(), board, usage_folder(str(variant)))
    assert verdict.faults == []
    assert verdict.frames.equal > 20 and verdict.claimed_main.bound
    assert sum(pair.bound is not None for pair in verdict.functions) > 40


KERNELS = """
#include "cortex_m.h"
typedef void (*Entry)(void);
volatile char sink;
#define TASK(name) void name(void) { volatile char bytes[400]; for (;;) bytes[sink] = 0; }
TASK(of_threadx) TASK(of_zephyr) TASK(defined) TASK(of_cmsis) TASK(restricted) TASK(inlined)
NOINLINE void _txe_thread_create(int a, const char *name, Entry entry, int b, int c, int size) {}
NOINLINE void z_impl_k_thread_create(int a, int b, int size, Entry entry) {}
NOINLINE void osThreadNew(Entry entry) {}
typedef struct { Entry entry; const char *name; int words; } Parameters;
NOINLINE void xTaskCreateRestricted(const Parameters *parameters) {}
NOINLINE void z_thread_entry(Entry entry) { volatile char bytes[200]; entry(); bytes[sink] = 0; }
const struct { int a, b, size; Entry entry; } _k_thread_data_static = { 0, 0, 700, defined };
int main(void) {
    static const Parameters parameters = { restricted, "mpu", 200 };
    _txe_thread_create(0, "tx", of_threadx, 0, 0, 500);
    z_impl_k_thread_create(0, 0, 600, of_zephyr);
    osThreadNew(of_cmsis);
    xTaskCreateRestricted(&parameters);
    *(Entry *)SCB_ICSR = inlined;
    __asm__("msr psp, r0");
}
"""


def test_each_kernel_has_its_tasks_found():
    report = static(build(source_file(KERNELS), link_flags=["-Wl,--no-gc-sections"]))
    rows = {name: row for name, row in stacks(report).items() if row["kind"] == "task"}
    assert {name: (row["task"], row["size"]) for name, row in rows.items()} == {
        "of_threadx": ("tx", 500),
        "of_zephyr": (None, 600),
        "defined": ("static", 700),
        "of_cmsis": (None, None),
        "restricted": ("mpu", 800),
    }
    assert rows["defined"]["path"][:2] == ["z_thread_entry", "defined"]
    assert rows["defined"]["bound"] >= rows["of_cmsis"]["bound"] + 200
    assert any("inlined never returns" in note for note in report["notes"])


INLINED_CREATION = """
#include "cortex_m.h"
volatile char sink;
NOINLINE void vTaskSwitchContext(void) { __asm__("msr psp, r0"); }
NOINLINE void vTaskDelete(void) {}
NOINLINE void xTaskCreate(Vector entry, const char *name, uintptr_t words) {}
void prvIdleTask(void) { static volatile int uxIdleTaskStack[70]; uxIdleTaskStack[sink]++; }
void shifted(void) { for (;;) sink++; }
void once(void) { sink++; vTaskDelete(); }
int main(void) { xTaskCreate(shifted, "", (uintptr_t)&sink); *(Vector *)SCB_ICSR = once; }
"""


def test_tasks_whose_creation_was_optimized():
    report = static(build(source_file(INLINED_CREATION), link_flags=["-Wl,--no-gc-sections"]))
    assert (stacks(report)["prvIdleTask"]["size"], stacks(report)["shifted"]["size"]) == (280, None)
    assert any("once deletes a task" in note for note in report["notes"])


ASYNC_TASKS = """
#include "cortex_m.h"
struct Callback { void (*function)(Callback *); Callback *next; };
volatile char sink;
NOINLINE void wake(Callback *waker) { waker->function(waker); sink = 0; }
namespace raw { template <int size> struct TaskStorage {
    static void poll(Callback *task) { volatile char bytes[size]; wake(task->next); bytes[0] = 0; }
}; }
struct Error { static void fmt(Callback *out) { wake(out); sink = 1; } };
Callback all[] = { raw::TaskStorage<500>::poll, 0, raw::TaskStorage<300>::poll, 0, Error::fmt };
NOINLINE void run(Callback *task) { task->function(task); sink = 2; }
int main() { run(all); }
"""


def test_a_waker_leads_neither_to_an_async_task_nor_to_formatting():
    report = static(build(source_file(ASYNC_TASKS, "main.cpp"), flags=["-fno-exceptions"]))
    assert 500 < bounds(report)["main"] < 600
    assert any("async task is not polled" in note for note in report["notes"])


def test_abort_leads_to_a_signal_handler_only_if_one_is_set():
    source = """
    #include <signal.h>
    #include <stdlib.h>
    void on_abort(int number) { volatile char bytes[3000]; bytes[number] = 0; }
    void (*volatile handler)(int) = on_abort;
    int main(void) { void (*f)(int) = handler; if (SETS) signal(SIGABRT, f); abort(); }
    """
    unset, given = (build(source_file(source), flags=[f"-DSETS={sets}"]) for sets in (0, 1))
    assert bounds(static(unset))["abort"] < 3000 < bounds(static(given))["abort"]
