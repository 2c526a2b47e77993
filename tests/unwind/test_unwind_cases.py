"""Code that has broken other unwinders, stopped at every instruction and held to the true stack."""

import re

import pytest
from harness.firmware import Layout, build, source_file, symbols
from harness.paths import FIRMWARE
from harness.remote import on_qemu, qemu_firmware
from harness.run import parse_folded
from harness.unwinding import audit, judge

WORK = """
#include "cortex_m.h"
volatile uint32_t sink;
NOINLINE void leaf(void) { sink++; }
NOINLINE void work(void) { volatile uint32_t locals[10]; locals[3] = 7; leaf(); sink = locals[3]; }
"""
LOOP = "int main(void) { for (;;) work(); }"
NO_RECORDS = ["-fomit-frame-pointer"]
RECORDS = ["-fno-omit-frame-pointer"]


def firmware(text, *arguments, **options):
    return build(source_file(WORK + text), *arguments, **options)


def every_instruction(elf, *options, cpu="m4f", samples=3000):
    result = judge(elf, cpu, "--gap", 1, "--samples", samples, *options)
    assert result["samples"] == samples
    assert [result[method]["broken_promises"] for method in ("auto", "fp", "dwarf")] == [0, 0, 0]
    return result


def assert_exact(result, *visited):
    assert result["auto"]["examples"] == {}
    assert result["auto"]["exact"] == result["samples"]
    assert set(visited) <= set(result["leaves"])


def places(result):
    return {place.split(" in ")[1] for place in result["auto"]["places"]}


@pytest.mark.parametrize("cpu", ["m0", "m4f"])
def test_handwritten_code(cpu):
    source = (FIRMWARE / "unwind/handwritten.S").read_text()
    if cpu == "m0":
        source = re.sub(r"^#if.*?^#endif", "", source, flags=re.M | re.S)
    elf = build("unwind/handwritten.S", cpu=cpu, debug=False)
    result = every_instruction(elf, cpu=cpu)
    assert_exact(result, *re.findall(r"^function (\w+)", source, re.M))
    assert result["dwarf"]["exact"] < result["samples"] / 2
    assert audit(elf)["gaps"] == {}


@pytest.mark.parametrize("junk_r7", [False, True])
def test_the_r7_walk_ends_at_reset_whatever_r7_was(junk_r7):
    elf = firmware(LOOP, "clang", flags=RECORDS, junk_r7=junk_r7)
    result = every_instruction(elf)
    assert_exact(result, "work")
    assert result["fp"]["exact"] == result["samples"]
    assert audit(elf)["zeroes_r7"] != junk_r7
    assert audit(elf)["is_built_for_walk"]


@pytest.mark.parametrize("opt", ["-O0", "-O2"])
def test_gccs_frame_pointer_is_no_record(opt):
    elf = firmware(LOOP, "gcc", opt=opt, flags=RECORDS)
    assert_exact(every_instruction(elf), "work")
    assert not audit(elf)["is_built_for_walk"]


@pytest.mark.parametrize(
    "compiler, flags, warning",
    [
        ("gcc", RECORDS, "GCC makes no"),
        ("clang", NO_RECORDS, "no frame records"),
        ("clang", RECORDS, None),
    ],
)
def test_the_r7_walk_warns_where_there_are_no_records(compiler, flags, warning):
    elf = firmware(LOOP, compiler, flags=flags, layout=Layout(flash=0))
    result = on_qemu("sample", elf, "--unwind", "fp", "--samples", 50)
    assert warning in result.stderr if warning else "frame records" not in result.stderr
    frames = {frame for stack in parse_folded(result.stdout) for frame in stack}
    assert frames <= {"[truncated]", "Reset_Handler", "main", "work", "leaf"}


@pytest.mark.parametrize("cpu", ["m0", "m4f", "m33"])
@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("clang", NO_RECORDS)])
def test_tasks_on_the_psp_under_nested_handlers(cpu, compiler, flags):
    elf = build("exceptions.c", compiler, cpu, flags=flags)
    options = ["--gap", 5, "--samples", 6000]
    nested, apart = judge(elf, cpu, *options), judge(elf, cpu, *options, "--stop-at-handlers")
    assert nested["in_handlers"] > 200 and "PendSV_Handler" in nested["leaves"]
    assert nested["auto"]["broken_promises"] == apart["auto"]["broken_promises"] == 0
    # These two replace the very registers and stack that they would return by.
    assert nested["auto"]["wrong"] == 0 and places(nested) <= {"longjmp", "PendSV_Handler"}
    assert apart["auto"]["wrong"] == 0 and places(apart) <= {"longjmp"}


START_TASK = """
void behind(void);
static uint32_t stack[256] __attribute__((aligned(8)));
NOINLINE void task_exit(void) { for (;;) sink = 0; }
NOINLINE uint32_t recurse(uint32_t n) { work(); return n ? recurse(n - 1) ^ sink : 0; }
void task(void) { for (;;) sink = recurse(3); }
__attribute__((naked)) void SVC_Handler(void) { __asm__("mvn lr, #2\\n bx lr"); }
int main(void)
{
    uint32_t *frame = stack + 248;
    frame[5] = FIRST_LR; frame[6] = (uint32_t)task & ~1u; frame[7] = 1 << 24;
    __asm__ volatile("msr psp, %0\\n svc 0" : : "r"(frame) : "memory");
    return 0;
}
/* `before` ends in a call, so that the entry of `behind` looks like a return address. */
__asm__(".text\\n .type before, %function\\n"
        "before: push {r4, lr}\\n bl leaf\\n .size before, 6\\n"
        ".global behind\\n .type behind, %function\\n behind: b behind\\n .size behind, 2");
"""


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("clang", NO_RECORDS)])
@pytest.mark.parametrize("lr", ["(uint32_t)task_exit", "(uint32_t)behind", "0", "~0u", "0xBAD1"])
def test_a_tasks_function_is_its_root(compiler, flags, lr):
    text = START_TASK.replace("FIRST_LR", lr)
    result = every_instruction(firmware(text, compiler, flags=flags), "--stop-at-handlers")
    assert_exact(result, "task", "recurse")


ENDLESS = """
NOINLINE __attribute__((noreturn)) void endless(void) { for (;;) work(); }
NOINLINE void first(void) { if (sink == 0) endless(); leaf(); sink++; }
NOINLINE void second(void) { if (sink == 9) SECOND; leaf(); sink++; }
int main(void) { first(); second(); return 0; }
"""


def test_a_function_that_saves_no_lr_has_its_only_caller():
    elf = firmware(ENDLESS.replace("SECOND", "work()"), "clang", flags=NO_RECORDS)
    result = every_instruction(elf)
    assert_exact(result, "endless")
    assert result["dwarf"]["never_saved"] > 1000


def test_a_function_that_saves_no_lr_has_the_caller_that_fits_the_stack():
    elf = firmware(ENDLESS.replace("SECOND", "endless()"), "clang", flags=NO_RECORDS)
    assert_exact(every_instruction(elf), "endless")


def test_a_function_that_saves_no_lr_has_the_one_of_many_callers_that_fits():
    # The shape of __cxa_end_cleanup, and of __cxa_call_unexpected among its callers.
    names = [f"caller{number}" for number in range(20)]
    text = "NOINLINE __attribute__((noreturn)) void endless(void) { for (;;) work(); }\n"
    for number, name in enumerate(names):
        text += f"NOINLINE void {name}(void) {{ if (sink == {number}) endless(); leaf(); sink++; }}"
    text += """__attribute__((naked)) void unexpected(void)
    { __asm__("push {r4, lr}; bl endless"); }
    void (*volatile hook)(void) = unexpected;
    int main(void) { sink = hook ? 0 : 1; """
    text += "".join(f"{name}();" for name in names) + "return 0; }"
    assert_exact(every_instruction(firmware(text, "clang", flags=NO_RECORDS)), "endless")


def test_a_function_that_saves_no_lr_and_has_two_calls_that_fit_is_truncated():
    text = """NOINLINE __attribute__((noreturn, used)) void endless(void) { for (;;) work(); }
    __attribute__((naked)) int main(void)
    { __asm__("push {r4, lr}\\n cbz r0, 1f\\n bl endless\\n 1: bl endless"); }"""
    elf = firmware(text, "clang", flags=NO_RECORDS)
    auto = every_instruction(elf)["auto"]
    assert auto["wrong"] == 0 and auto["places"]["never_saved in endless"] > 1000
    gap = audit(elf)["gaps"]["endless"]
    assert gap["cause"] == "does not keep its return address" and gap["hides_callers"]


def test_a_function_that_saves_no_lr_and_is_called_by_a_pointer_is_no_root():
    text = """NOINLINE __attribute__((noreturn)) void endless(void) { for (;;) work(); }
    void (*volatile hook)(void) = endless;
    int main(void) { hook(); return sink; }"""
    auto = every_instruction(firmware(text, "clang", flags=NO_RECORDS))["auto"]
    assert auto["wrong"] == 0 and auto["places"]["never_saved in endless"] > 1000


def test_an_instruction_that_is_not_understood_truncates():
    text = """__attribute__((naked)) void odd(void)
    { __asm__("push {r4, lr}\\n cbz r0, 1f\\n .inst.n 0xB700\\n 1: bl work\\n pop {r4, pc}"); }
    int main(void) { for (;;) ((void (*volatile)(int))odd)(0); }"""
    elf = firmware(text, debug=False)
    auto = every_instruction(elf)["auto"]
    assert auto["wrong"] == 0 and list(auto["places"]) == ["truncated in odd"]
    gap = audit(elf)["gaps"]["odd"]
    assert gap["cause"] == "has an instruction that is not understood"
    assert gap["address"] == symbols(elf)["odd"] + 6


def test_start_up_code_that_takes_a_new_stack_is_the_root():
    text = """__attribute__((naked)) void restart(void)
    { __asm__("ldr r0, =__StackTop - 4096\\n mov sp, r0\\n 1: bl work\\n b 1b\\n .ltorg"); }
    int main(void) { restart(); return sink; }"""
    elf = qemu_firmware(source_file(WORK + text))
    stacks = parse_folded(on_qemu("sample", elf, "--samples", 50).stdout)
    assert {stack[0] for stack in stacks if "work" in stack} == {"restart"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cpu", ["m0", "m4f"])
def test_code_in_ram_through_the_linkers_veneers(compiler, cpu):
    text = """NOINLINE __attribute__((section(".ramfunc"))) void fast(void) { work(); sink++; }
    int main(void) { for (;;) fast(); }"""
    assert_exact(every_instruction(firmware(text, compiler, cpu), cpu=cpu), "fast", "work")


def test_flash_at_0_with_a_dropped_function():
    dropped = "void dropped(void) { volatile int big[99];" + "big[sink] = sink; leaf();" * 300 + "}"
    result = every_instruction(firmware(dropped + LOOP, layout=Layout(flash=0)))
    assert_exact(result, "work")
    assert result["dwarf"]["wrong"] == 0 and result["dwarf"]["exact"] > 0.9 * result["samples"]


def test_a_rom_outside_the_image():
    routine = """__attribute__((naked)) void Reset_Handler(void)
    { __asm__("push {r4, lr}\\n nop\\n pop {r4, pc}"); }"""
    rom = build(source_file(routine), layout=Layout(flash=0x1FFF0000), runtime=False)
    entry = symbols(rom)["Reset_Handler"] | 1
    text = f"int main(void) {{ for (;;) {{ ((Vector){entry})(); work(); }} }}"
    auto = every_instruction(firmware(text), rom, "--known-files", 1)["auto"]
    assert not auto["places"] and auto["broken_promises"] == 0


def test_recursion_past_the_depth_limit_is_truncated():
    text = """NOINLINE void recurse(int n) { if (n) recurse(n - 1); sink++; }
    int main(void) { for (;;) recurse(600); }"""
    auto = judge(firmware(text), "m4f", "--gap", 450, "--samples", 12)["auto"]
    assert auto["wrong"] == 0 and auto["exact"] > 6
    assert len(auto["examples"]["truncated in recurse"]["found"]) == 512


NAKED = """
__attribute__((naked)) int add(int a, int b)
{ __asm__(".syntax unified\\n adds r0, r0, r1\\n bx lr"); }
__attribute__((naked)) int load(int *from) { __asm__("ldr r0, [r0]\\n bx lr"); }
NOINLINE int choose(int a, int b) { return a > 3 ? b : a ? a * b : sink; }
NOINLINE void empty(void) {}
int main(void) { work(); empty(); return add(1, 2) + load(0) + choose(sink, sink); }
"""
HOOKS = """
#define HOOK(name) \\
    NOINLINE __attribute__((no_instrument_function)) void name(void *a, void *b) { sink++; }
HOOK(__cyg_profile_func_enter) HOOK(__cyg_profile_func_exit)
"""


@pytest.mark.parametrize("cpu, opt", [("m0", "-O2"), ("m4f", "-O0")])
@pytest.mark.parametrize(
    "compiler, flag, kind",
    [
        ("clang", "-fprofile-instr-generate", "counter"),
        ("clang", "-finstrument-functions", "hook"),
        ("gcc", "-finstrument-functions", "hook"),
        ("clang", "-Wall", None),
    ],
)
def test_instrumented_naked_functions_and_no_others_are_found(compiler, flag, kind, opt, cpu):
    sources = [source_file(WORK + NAKED + HOOKS)]
    link_flags = ["-Wl,--unresolved-symbols=ignore-all,--no-check-sections"]  # no profile runtime
    elf = build(sources, compiler, cpu, opt, [flag, *NO_RECORDS], link_flags=link_flags)
    assert audit(elf)["naked"] == ({"add": kind, "load": kind} if kind else {})
