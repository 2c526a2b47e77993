"""What kernels do to stacks: wrappers, hooks, context switches and system calls."""

import pytest
from harness.shapes import NO_RECORDS, assert_whole, ending_in, firmware, walks, with_vectors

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


HOOKS = {
    "a variable's first value": ("void (*volatile hook)(void) = alarm;", "", "hook()"),
    "a variable": ("void (*volatile hook)(void);", "hook = alarm;", "hook()"),
    "a setter": (
        "void (*volatile hook)(void); NOINLINE void set(void (*f)(void)) { hook = f; }",
        "set(alarm);",
        "hook()",
    ),
    "a constant table": ("void (*const hooks[])(void) = { alarm, work };", "", "hooks[zero]()"),
    "a constant structure": (
        """const struct Ops { int id; void (*fail)(void); } ops = { 1, alarm };
        const struct Ops *volatile device = &ops;""",
        "",
        "device->fail()",
    ),
}


@pytest.mark.parametrize(
    "holder, caller",
    [*((holder, "NOINLINE") for holder in HOOKS), ("a setter", ""), ("a constant table", "")],
)
def test_a_hook_that_saves_no_lr_is_not_taken_for_a_tasks_function(holder, caller):
    declaration, set_up, call = HOOKS[holder]
    text = f"""NOINLINE static void alarm(void) {{ for (;;) work(); }}
    volatile int zero; {declaration}
    {caller} static void parse(void) {{ {call}; sink++; }}
    static void task(void) {{ for (;;) parse(); }}
    int main(void) {{ {set_up} start(task, 0, 0); return sink; }}"""
    auto = walks(firmware(KERNEL + text, "clang", flags=NO_RECORDS), "--stop-at-handlers")
    assert ending_in(auto, "leaf") == {"[truncated];alarm;work;leaf"}


@pytest.mark.parametrize("entry", ["task", "tasks[zero].entry"])
def test_a_tasks_function_that_saves_no_lr_is_a_root(entry):
    text = f"""volatile int zero;
    static void task(void) {{ for (;;) work(); }}
    const struct {{ void *entry; int priority; }} tasks[] = {{ {{ task, 1 }}, {{ 0, 2 }} }};
    int main(void) {{ start({entry}, 0, 0); return sink; }}"""
    auto = walks(firmware(KERNEL + text, "clang", flags=NO_RECORDS), "--stop-at-handlers")
    assert ending_in(auto, "leaf") == {"[thread];task;work;leaf"}


WRAPPING_KERNEL = KERNEL.replace("(uint32_t)entry &", "(uint32_t)shell &")


def test_a_task_that_saves_no_lr_is_called_by_the_kernels_wrapper():
    text = "int main(void) { start(0, thread, 0); return sink; }"
    elf = firmware(SHELL + WRAPPING_KERNEL + text, "clang", flags=NO_RECORDS)
    auto = walks(elf, "--stop-at-handlers")
    assert ending_in(auto, "leaf") == {"[thread];shell;thread;work;leaf"}


def test_a_wrapper_is_a_root_though_an_earlier_thread_left_its_return_address_behind():
    text = """__attribute__((noipa)) void earlier(void)
    { start(0, thread, (uint32_t)__builtin_return_address(0)); }
    void (*volatile body)(void) = earlier;
    int main(void) { shell(body); }"""
    auto = walks(firmware(SHELL + WRAPPING_KERNEL + text), "--stop-at-handlers")
    assert ending_in(auto, "leaf") == {"[thread];shell;thread;work;leaf"}


def test_a_thread_may_take_over_the_main_stack_from_start_up_code_on_the_psp():
    text = r"""STACK(boot_stack);
    ASSEMBLY(FUNCTION(Reset_Handler) "ldr r0, =boot_stack + 512\n msr psp, r0\n movs r0, #2\n"
             "msr control, r0\n bl main\n 1: b 1b\n"
             FUNCTION(become) "mrs r1, control\n msr control, r1\n ldr r1, =__StackTop\n"
             "msr psp, r1\n movs r1, #0\n bl shell\n .ltorg");
    void become(void (*body)(void));
    int main(void) { work(); become(thread); return sink; }"""
    stacks = ["[reset];Reset_Handler;main;work;leaf", "[new stack];become;shell;thread;work;leaf"]
    auto = walks(with_vectors(SHELL + text))
    assert ending_in(auto, "leaf") == set(stacks)


ON_PSP = r"""STACK(user_stack);
NAKED int main(void)
{ __asm__("ldr r0, =user_stack + 512\n msr psp, r0\n movs r0, #2\n msr control, r0\n b user"); }
"""


@pytest.mark.parametrize("number", ["int", "float"])
def test_a_context_switch_that_puts_exc_return_away_leads_to_the_thread(number):
    text = r"""uint32_t context[2]; volatile NUMBER total;
    NAKED void SVC_Handler(void)
    {
        __asm__("ldr r1, =context\n mrs r0, psp\n stm r1, {r0, lr}\n bl leaf\n"
                "ldr r1, =context\n ldm r1, {r0, lr}\n msr psp, r0\n bx lr");
    }
    NOINLINE void yield(void) { __asm__ volatile("svc 0" : : : "memory"); sink++; }
    NOINLINE void wait(void) { total += 1; yield(); work(); sink++; }
    ENDLESS void user(void) { for (;;) wait(); }"""
    auto = walks(firmware(ON_PSP + text.replace("NUMBER", number)))
    stacks = ["[new stack];user;wait;work;leaf", "[new stack];user;wait;yield;SVC_Handler;leaf"]
    assert_whole(auto, *stacks, switching=["main"])


SYSTEM_CALL = r"""void gate(void), leave(void), bystander(void);
ASSEMBLY(FUNCTION(gate) "nop\n svc 1\n .size gate, 4\n"
         FUNCTION(bystander) "bx lr\n .size bystander, 2\n"
         FUNCTION(leave) "svc 2\n .size leave, 2\n udf 0");
NOINLINE void service(void) { work(); sink++; }
NOINLINE void request(void) { gate(); work(); sink++; }
ENDLESS void user(void) { for (;;) request(); }
"""
HANDLERS = {
    "a variable": r"""STACK(kernel_stack);
    void SVC_Handler(void)
    {
        static uint32_t *waiting;
        uint32_t *frame, *next = kernel_stack + 120;
        __asm__ volatile("mrs %0, psp" : "=r"(frame));
        if (((uint8_t *)frame[6])[-2] == 2) {
            next = waiting; next[6] = next[5] & ~1u;
        } else {
            waiting = frame;
            next[5] = (uint32_t)leave; next[6] = (uint32_t)service & ~1u; next[7] = 1 << 24;
        }
        __asm__ volatile("msr psp, %0" : : "r"(next) : "memory");
    }""",
    "the task": r"""struct { uint64_t stack[64]; uint32_t spare, *sp, lr; } task,
        *volatile current = &task;
    void SVC_Handler(void)
    {
        uint32_t *frame, *next = (uint32_t *)(current->stack + 60);
        __asm__ volatile("mrs %0, psp" : "=r"(frame));
        if (((uint8_t *)frame[6])[-2] == 2) {
            next = current->sp - 8; next[5] = current->lr; next[6] = current->lr & ~1u;
        } else {
            current->sp = frame + 8; current->lr = frame[5]; frame[5] = 0;
            next[5] = (uint32_t)leave; next[6] = (uint32_t)service & ~1u; next[7] = 1 << 24;
        }
        __asm__ volatile("msr psp, %0" : : "r"(next) : "memory");
    }""",
}


@pytest.mark.parametrize("caller_kept_in", HANDLERS)
def test_a_system_call_on_the_kernels_stack_is_followed_back(caller_kept_in):
    auto = walks(firmware(ON_PSP + SYSTEM_CALL + HANDLERS[caller_kept_in]))
    assert ending_in(auto, "leaf") == {
        "[new stack];user;request;work;leaf",
        "[new stack];user;request;[other stack];service;work;leaf",
    }
    assert "[new stack];user;request;gate;SVC_Handler" in auto["stacks"]
    assert "[new stack];user;request;[other stack];leave;SVC_Handler" in auto["stacks"]
    assert not any("bystander" in stack for stack in auto["stacks"])
