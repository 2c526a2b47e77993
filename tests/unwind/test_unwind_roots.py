"""Where stacks begin, calls that move to another stack, and code that has two frames.

The shadow stack judges the addresses, and each test spells out the names and the kind of root.
"""

import pytest
from harness.firmware import build, source_file
from harness.unwinding import audit, judge

SAMPLES = 2000
NO_RECORDS = ["-fomit-frame-pointer"]
WORK = r"""
#include "cortex_m.h"
#define NAKED __attribute__((naked, noinline, used))
#define ENDLESS NOINLINE __attribute__((noreturn, used))
#define STACK(name) __attribute__((aligned(8), used)) uint32_t name[128]
#define FUNCTION(name) ".global " #name "\n .type " #name ", %function\n" #name ":\n"
#define ASSEMBLY(text) __asm__(".syntax unified\n .text\n .thumb\n" text "\n .ltorg")
volatile uint32_t sink;
NOINLINE void leaf(void) { for (int i = 0; i < 5; i++) sink++; }
NOINLINE void work(void) { volatile uint32_t locals[10]; locals[3] = 7; leaf(); sink = locals[3]; }
"""
LOOP = "int main(void) { for (;;) work(); }"


def firmware(text, *arguments, **options):
    return build(source_file(WORK + text), *arguments, **options)


def with_vectors(text, sp="__StackTop"):
    """For a program that brings its own reset handler."""
    table = f"""extern char __StackTop[]; void Reset_Handler(void);
    __attribute__((section(".vectors"), used))
    const Vector vectors[16] = {{ (Vector)({sp}), Reset_Handler }};"""
    return firmware(text + table, runtime=False)


def walks(elf, *options, cpu="m4f"):
    result = judge(elf, cpu, "--gap", 1, "--samples", SAMPLES, "--stacks", *options)
    assert result["samples"] == SAMPLES
    assert result["auto"]["wrong"] == 0, result["auto"]["examples"]
    assert [result[method]["broken_promises"] for method in ("auto", "fp", "dwarf")] == [0, 0, 0]
    return result["auto"]


def ending_in(auto, name):
    return {stack for stack in auto["stacks"] if stack.endswith(f";{name}")}


def assert_whole(auto, *stacks, switching=()):
    """Only the functions that are `switching` stacks may be truncated, and for a moment."""
    assert ending_in(auto, "leaf") == set(stacks)
    assert {place.split(" in ")[1] for place in auto["places"]} <= set(switching), auto["examples"]
    assert auto["exact"] >= SAMPLES - 10


START_UPS = {
    "jumps through a register with a stale lr": (
        r"""FUNCTION(Reset_Handler) "ldr r0, =work\n blx r0\n ldr r0, =library\n bx r0\n"
        FUNCTION(library) "bl main\n 1: b 1b" """,
        {"Reset_Handler;work;leaf", "library;main;work;leaf"},
    ),
    "jumps to main": (
        r"""FUNCTION(Reset_Handler) "bl work\n b main" """,
        {"Reset_Handler;work;leaf", "main;work;leaf"},
    ),
    "runs through labels and calls that never return": (
        r"""FUNCTION(Reset_Handler) "ldr r0, =library\n bx r0\n"
        FUNCTION(library) "ldr sp, =__StackTop\n"
        FUNCTION(load) "bl copy\n"
        FUNCTION(go) "ldr r0, =main\n bx r0\n"
        FUNCTION(copy) "movs r4, #0\n bl go\n .size copy, . - copy" """,
        {"load;copy;main;work;leaf"},
    ),
    "runs on through entries that have no size": (
        r"""FUNCTION(Reset_Handler) "bl library\n"
        FUNCTION(library) "bl leaf\n"
        FUNCTION(call_main) "bl main\n"
        FUNCTION(after_main) "b ." """,
        {"Reset_Handler;library;leaf", "Reset_Handler;call_main;main;work;leaf"},
    ),
    "zeroes its own frame with the rest of RAM": (
        r"""FUNCTION(Reset_Handler) "bl copy\n"
        FUNCTION(go) "ldr r0, =main\n bx r0\n .ltorg\n"
        FUNCTION(copy) "push {r4, lr}\n movs r0, #0\n str r0, [sp, #4]\n bl go\n"
        ".size copy, . - copy" """,
        {"Reset_Handler;copy;main;work;leaf"},
    ),
    "loops over routines that return to its entry": (
        r"""FUNCTION(Reset_Handler) "bl load\n b .\n"
        FUNCTION(load) "movs r4, #2\n ldr r5, =leaf\n ldr r6, =sink\n str r5, [r6]\n ldr r5, [r6]\n"
        FUNCTION(next) ".Lnext: subs r4, #1\n bne 1f\n bl main\n"
        "1: adr.w lr, .Lnext + 1\n bx r5" """,
        {"Reset_Handler;leaf", "Reset_Handler;next;main;work;leaf"},
    ),
    "loads sp again in a call": (
        r"""FUNCTION(Reset_Handler) "bl library\n 1: b 1b\n"
        FUNCTION(library) "ldr r0, =__StackTop\n mov sp, r0\n"
        FUNCTION(run) "bl main\n 1: b 1b" """,
        {"run;main;work;leaf"},
    ),
}


@pytest.mark.parametrize("shape", START_UPS)
def test_start_up_code_is_the_root_however_it_gets_to_main(shape):
    code, stacks = START_UPS[shape]
    elf = with_vectors(f"ASSEMBLY({code});" + LOOP)
    assert_whole(walks(elf), *(f"[reset];{stack}" for stack in stacks))
    assert audit(elf)["gaps"] == {}


KERNEL = r"""
STACK(stack);
NAKED void SVC_Handler(void) { __asm__("mvn lr, #2\n bx lr"); }
NOINLINE void start(void *entry, void *argument, uint32_t lr)
{
    uint32_t *frame = stack + 120;
    frame[0] = (uint32_t)argument; frame[5] = lr;
    frame[6] = (uint32_t)entry & ~1u; frame[7] = 1 << 24;
    __asm__ volatile("msr psp, %0\n svc 0" : : "r"(frame) : "memory");
}
"""
SHELL = """
ENDLESS void shell(void (*body)(void)) { body(); for (;;) sink = 0; }
NOINLINE void thread(void) { for (;;) work(); }
"""


@pytest.mark.parametrize("lr", ["0", "0xAAAAAAAA", "stale()"])
def test_a_wrapper_that_is_also_called_is_the_root_of_the_threads_that_start_in_it(lr):
    text = """
    __attribute__((noipa)) uint32_t stale(void) { return (uint32_t)__builtin_return_address(0); }
    void (*volatile body)(void) = thread;
    int main(void) { if (sink) shell(body); start(shell, body, LR); return sink; }"""
    elf = firmware(KERNEL + SHELL + text.replace("LR", lr))
    assert_whole(walks(elf, "--stop-at-handlers"), "[thread];shell;thread;work;leaf")


@pytest.mark.parametrize("sp", ["__StackTop", "stack + 112"])
def test_a_thread_that_is_jumped_to_is_rooted_at_its_entry(sp):
    text = r"""STACK(stack);
    ASSEMBLY(FUNCTION(Reset_Handler) "mov r0, sp\n msr psp, r0\n movs r0, #2\n msr control, r0\n"
             "bl main\n 1: b 1b");
    NOINLINE __attribute__((used)) void unlock(void) { __asm__ volatile("cpsie i"); }
    int main(void)
    {
        unlock();
        __asm__ volatile("msr psp, %0\n bl unlock\n mov r0, %1\n bx %2"
                         : : "r"(stack + 128), "r"(thread), "r"(shell) : "r0", "lr", "memory");
        __builtin_unreachable();
    }"""
    auto = walks(with_vectors(SHELL + text, sp))
    assert_whole(auto, "[new stack];shell;thread;work;leaf", switching=["main"])


@pytest.mark.parametrize(
    "psp, root",
    [
        ("mov r0, sp", "[reset];Reset_Handler"),
        ("sub r0, sp, #1024", "[new stack]"),
        ("ldr r0, =stack + 512", "[new stack]"),
    ],
)
def test_a_main_that_moves_to_the_psp_keeps_its_caller_if_sp_stays(psp, root):
    text = r"""STACK(stack);
    int main(void)
    {
        __asm__ volatile("PSP\n msr psp, r0\n movs r0, #2\n msr control, r0\n isb" : : : "r0");
        for (;;) work();
    }"""
    assert_whole(walks(firmware(text.replace("PSP", psp))), f"{root};main;work;leaf")


@pytest.mark.parametrize("place", ["", "static"], ids=["above", "below"])
def test_a_call_on_another_stack_is_followed_back(place):
    text = r"""NAKED void run_on(void (*body)(void), void *top)
    { __asm__("push {r4, lr}\n mov r4, sp\n mov sp, r1\n blx r0\n mov sp, r4\n pop {r4, pc}"); }
    __attribute__((noipa)) void schedule(void *top) { for (;;) run_on(work, top); }
    int main(void) { PLACE uint64_t stack[64]; schedule(stack + 64); return sink; }"""
    auto = walks(firmware(text.replace("PLACE", place)))
    assert_whole(auto, "[reset];Reset_Handler;main;schedule;[other stack];run_on;work;leaf")


def test_a_system_call_on_the_kernels_stack_is_no_root_and_names_no_bystander():
    text = r"""STACK(user_stack); STACK(kernel_stack);
    void gate(void), leave(void), bystander(void);
    ASSEMBLY(FUNCTION(gate) "nop\n svc 1\n .size gate, 4\n"
             FUNCTION(bystander) "bx lr\n .size bystander, 2\n"
             FUNCTION(leave) "svc 2\n udf 0\n .size leave, 4");
    NOINLINE void service(void) { work(); sink++; }
    void SVC_Handler(void)
    {
        static uint32_t *waiting;
        uint32_t *frame, *next = kernel_stack + 120;
        __asm__ volatile("mrs %0, psp" : "=r"(frame));
        if (waiting) {
            next = waiting; waiting = 0; next[6] = next[5] & ~1u;
        } else {
            waiting = frame;
            next[5] = (uint32_t)leave; next[6] = (uint32_t)service & ~1u; next[7] = 1 << 24;
        }
        __asm__ volatile("msr psp, %0" : : "r"(next) : "memory");
    }
    NOINLINE void request(void) { gate(); work(); sink++; }
    ENDLESS void user(void) { for (;;) request(); }
    NAKED int main(void)
    { __asm__("ldr r0, =user_stack + 512\n msr psp, r0\n movs r0, #2\n msr control, r0\n b user"); }
    """
    auto = walks(firmware(text))
    assert ending_in(auto, "leaf") == {
        "[new stack];user;request;work;leaf",
        "[truncated];service;work;leaf",
    }
    assert "[new stack];user;request;gate;SVC_Handler" in auto["stacks"]
    assert not any("bystander" in stack for stack in auto["stacks"])


@pytest.mark.parametrize("first, later", [("alarm", ""), ("0", "hook = alarm;")])
def test_a_hook_that_saves_no_lr_is_not_taken_for_a_tasks_function(first, later):
    text = f"""NOINLINE static void alarm(void) {{ for (;;) work(); }}
    void (*volatile hook)(void) = {first};
    NOINLINE void parse(void) {{ hook(); sink++; }}
    static void task(void) {{ for (;;) parse(); }}
    int main(void) {{ {later} start(task, 0, 0); return sink; }}"""
    auto = walks(firmware(KERNEL + text, "clang", flags=NO_RECORDS), "--stop-at-handlers")
    assert ending_in(auto, "leaf") == {"[truncated];alarm;work;leaf"}


def test_a_routine_whose_rare_path_saves_state_has_its_callers_on_the_usual_one():
    text = r"""void add(uint32_t busy);
    ASSEMBLY(FUNCTION(save) "sub sp, #16\n blx lr\n"
             FUNCTION(restore) "add sp, #16\n pop {pc}\n"
             "1: push {lr}\n bl save\n b 2f\n"
             FUNCTION(add) "cmp r0, #0\n bne 1b\n"
             "2: adds r0, #1\n it eq\n addeq r0, #1\n adds r0, #1\n bx lr");
    NOINLINE void sum(void) { add(0); sink++; }
    int main(void) { for (;;) { sum(); work(); } }"""
    auto = walks(firmware(text))
    assert_whole(auto, "[reset];Reset_Handler;main;work;leaf")
    assert ending_in(auto, "add") == {"[reset];Reset_Handler;main;sum;add"}


@pytest.mark.parametrize("cpu", ["m0", "m4f"])
def test_code_that_two_functions_share_with_different_frames(cpu):
    text = r"""void small(void), large(void);
    ASSEMBLY(FUNCTION(small) "push {r4, lr}\n movs r4, #0\n b 1f\n"
             FUNCTION(large) "push {r4, lr}\n movs r4, #0\n push {r4}\n push {r4}\n movs r4, #8\n"
             "1: bl leaf\n add sp, r4\n pop {r4, pc}");
    NOINLINE void first(void) { small(); sink++; }
    NOINLINE void second(void) { large(); sink--; }
    int main(void) { for (;;) { first(); second(); } }"""
    auto = walks(firmware(text, cpu=cpu), cpu=cpu)
    assert ending_in(auto, "leaf") == {
        "[reset];Reset_Handler;main;first;large;leaf",
        "[reset];Reset_Handler;main;second;large;leaf",
    }
