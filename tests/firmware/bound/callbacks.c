/* Each via_ function reaches the in_ function of the same name, as firmware commonly does. */

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bound/leaf.h"

typedef void (*Action)(void);
typedef struct Work {
    struct Work *next;
    Action action;
} Work;

static volatile unsigned one = 1;

#define WAY(name)        \
    LEAF(in_##name, 200) \
    NOINLINE void via_##name(void)
#define CALL(pointer) ((pointer)(), zero = zero)

LEAF(small, 8)

static char ring[32];

NOINLINE static void copy_bytes(void *to, const void *from, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        memcpy((char *)to + i * one, (const char *)from + i, 1);
}

WAY(queue)
{
    static Work received = { NULL, small };
    Work sent = { NULL, in_queue };
    copy_bytes(ring + one, &sent, sizeof sent);
    copy_bytes(&received, ring + one, sizeof sent);
    CALL(received.action);
}

static Work *volatile pending;

NOINLINE static void submit(Work *work)
{
    work->next = pending;
    pending = work;
}

WAY(list)
{
    static Work first = { NULL, small }, second;
    second.action = in_list;
    submit(&second);
    submit(&first);
    for (; pending; pending = pending->next)
        CALL(pending->action);
}

static struct {
    int id;
    Action action;
} slots[4] = { { 1, small } };

NOINLINE static void subscribe(Action action)
{
    for (unsigned i = 0; i < 4; i++)
        if (!slots[i].action || slots[i].action == action) {
            slots[i].action = action;
            return;
        }
}

WAY(slot)
{
    subscribe(in_slot);
    CALL(slots[one].action);
}

WAY(integer)
{
    static volatile uintptr_t word;
    word = (uintptr_t)small;
    word = (uintptr_t)in_integer & ~1u;
    CALL((Action)(word | 1));
}

WAY(tagged)
{
    static volatile uintptr_t words[2] = { (uintptr_t)small };
    words[one] = (uintptr_t)in_tagged - 1;
    CALL((Action)(words[one] | 1));
}

WAY(offset)
{
    static volatile uintptr_t words[2] = { (uintptr_t)small };
    words[one] = (uintptr_t)in_offset + zero;
    CALL((Action)words[one]);
}

NOINLINE static void call_last(int count, ...)
{
    va_list list;
    va_start(list, count);
    while (--count)
        va_arg(list, Action);
    CALL(va_arg(list, Action));
    va_end(list);
}

WAY(variadic)
{
    call_last(2, small, in_variadic);
}

typedef struct {
    int a, b;
    Action action;
    int c, d, e;
} Config;

NOINLINE static Config pass(Config config)
{
    config.a++;
    return config;
}

WAY(value)
{
    static Config kept = { .action = small };
    kept = pass((Config){ .action = in_value });
    CALL(*(Action volatile *)&kept.action);
}

WAY(exchange)
{
    static Action shared = small;
#if __ARM_ARCH_ISA_THUMB == 2
    Action old = small;
    __atomic_compare_exchange_n(&shared, &old, in_exchange, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    CALL(__atomic_exchange_n(&shared, small, __ATOMIC_SEQ_CST));
#else
    shared = in_exchange;
    CALL(*(Action volatile *)&shared);
#endif
}

typedef struct {
    Action open, close;
} Driver;

WAY(driver)
{
    static const Driver a = { small, small }, b = { small, in_driver };
    static const Driver *const drivers[] = { &a, &b };
    CALL(drivers[one]->close);
}

WAY(choice_of_table)
{
    static const Action a[] = { small, small }, b[] = { small, in_choice_of_table };
    CALL((one ? b : a)[one]);
}

WAY(matrix)
{
    static const Action states[3][3] = { { small, small }, { small, in_matrix }, { small } };
    CALL(states[one][one]);
}

WAY(far_bias)
{
    static const Action commands[] = { small, in_far_bias, small };
    unsigned code = 'a' + one;
    __asm__("" : "+r"(code));
    CALL(commands[code - 'a']);
}

WAY(backwards)
{
    static const Action steps[] = { in_backwards, small, small, small };
    for (const Action *step = steps + 3 + one; step != steps;)
        CALL(*--step);
}

WAY(local_table)
{
    Action actions[] = { small, in_local_table, small, small, small, small };
    CALL(actions[one]);
}

WAY(switch)
{
    switch (one + 4) {
    case 0:
        small();
        break;
    case 1:
        zero = 5;
        break;
    case 2:
        one = 7;
        break;
    case 3:
        ring[3] = 1;
        break;
    case 4:
        ring[7] = 2;
        break;
    case 5:
        in_switch();
        break;
    case 6:
        ring[9] = zero;
        break;
    }
}

WAY(goto)
{
    static void *const labels[] = { &&first, &&second };
    goto *labels[one];
first:
    small();
    return;
second:
    CALL(in_goto);
}

WAY(large_frame)
{
    volatile char bytes[2500];
    bytes[zero] = 0;
    CALL(in_large_frame);
}

__attribute__((naked, noinline)) static void trampoline(Action action)
{
    __asm__("push {r4, lr}\n mov r4, r0\n blx r4\n pop {r4, pc}");
}

WAY(naked)
{
    trampoline(in_naked);
}

typedef Action (*State)(void);

LEAF(in_state, 200)

NOINLINE static Action next_state(void)
{
    return in_state;
}

NOINLINE void via_state(void)
{
    static State volatile state = next_state;
    state()();
}

LEAF(in_comparison, 200)

static int compare(const void *a, const void *b)
{
    in_comparison();
    return *(const char *)a - *(const char *)b;
}

NOINLINE void via_comparison(void)
{
    zero = !bsearch(ring, ring, one, 1, compare);
}

int main(void)
{
    for (;;) {
        via_queue();
        via_list();
        via_slot();
        via_integer();
        via_tagged();
        via_offset();
        via_variadic();
        via_value();
        via_exchange();
        via_driver();
        via_choice_of_table();
        via_matrix();
        via_far_bias();
        via_backwards();
        via_local_table();
        via_switch();
        via_goto();
        via_large_frame();
        via_naked();
        via_state();
        via_comparison();
    }
}
