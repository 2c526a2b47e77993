"""Where stacks begin, calls that move to another stack, and code that has two frames.

The shadow stack judges the addresses, and each test spells out the names and the kind of root.
"""

import pytest
from harness.shapes import assert_whole, ending_in, firmware, walks, with_vectors
from harness.unwinding import audit

LOOP = "int main(void) { for (;;) work(); }"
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
    "has no size, and the value of an option lies amid it": (
        r"""FUNCTION(Reset_Handler) ".rept 64\n nop\n .endr\n bl main\n b .\n"
        ".global OPTION\n .type OPTION, %object\n .set OPTION, 0x08000060" """,
        {"Reset_Handler;main;work;leaf"},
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


@pytest.mark.parametrize("prologue, epilogue", [("", "bx lr"), ("push {r4, lr}", "pop {r4, pc}")])
def test_such_a_routine_has_its_callers_on_either_path_among_stale_words(prologue, epilogue):
    text = r"""void add(uint32_t busy);
    ASSEMBLY(FUNCTION(save) "sub sp, #12\n blx lr\n"
             FUNCTION(restore) "add sp, #12\n pop {pc}\n"
             FUNCTION(plain) "bx lr\n"
             "1: push {lr}\n bl save\n b 2f\n"
             FUNCTION(add) "cmp r0, #0\n bne 1b\n"
             "2: PROLOGUE\n adds r0, #1\n adds r0, #1\n EPILOGUE");
    __attribute__((noipa)) uint32_t here(void) { return (uint32_t)__builtin_return_address(0); }
    uint32_t (*volatile pointer)(void) = here;
    NOINLINE void sum(void)
    {
        volatile uint32_t old[6];
        for (int i = 0; i < 6; i++) old[i] = pointer();
        add(0); add(1); sink = old[0];
    }
    int main(void) { for (;;) sum(); }"""
    auto = walks(firmware(text.replace("PROLOGUE", prologue).replace("EPILOGUE", epilogue)))
    assert auto["examples"] == {}
    assert ending_in(auto, "restore") == {"[reset];Reset_Handler;main;sum;restore"}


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
