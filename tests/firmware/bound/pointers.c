/* Each via_ function reaches `deep` of its own by a pointer, in another way. Nothing else is as
 * deep, so its bound shows whether the pointer was followed. */

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "bound/leaf.h"

typedef void (*Action)(void);

static volatile unsigned one = 1;

/* The call is no tail call. */
#define CALL(pointer) ((pointer)(), zero = zero)

LEAF(small, 8)
LEAF(in_table, 200)
LEAF(in_biased_table, 240)
LEAF(in_variable, 280)
LEAF(in_argument, 320)
LEAF(in_result, 360)
LEAF(in_choice, 400)

static const Action table[] = { small, in_table, small };
static const struct {
    int code;
    Action action;
} commands[] = { { 1, small }, { 2, in_biased_table }, { 4, small } };
static Action volatile variable;

NOINLINE void via_table(void)
{
    CALL(table[one]);
}

NOINLINE void via_biased_table(void)
{
    CALL(commands[one + 2 * one - 2].action);
}

NOINLINE static void set_variable(Action action)
{
    variable = action;
}

NOINLINE void via_variable(void)
{
    CALL(variable);
}

NOINLINE static void call(Action action)
{
    CALL(action);
}

NOINLINE void via_argument(void)
{
    call(in_argument);
    call(small);
}

NOINLINE static Action choose(void)
{
    return in_result;
}

NOINLINE void via_result(void)
{
    CALL(choose());
}

NOINLINE void via_choice(void)
{
    Action action = one ? in_choice : small;
    __asm__("" : "+r"(action));
    CALL(action);
}

/* From here on, the pointer gets out of sight. The macro picks the one that is deepest. */
#ifndef DEEPEST
#define DEEPEST 1
#endif
#define HIDDEN(name, number) LEAF(name, DEEPEST == (number) ? 2000 : 8)

HIDDEN(in_heap, 1)
HIDDEN(in_local, 2)
HIDDEN(in_aliased_variable, 3)
HIDDEN(in_copy, 4)
HIDDEN(in_packed, 5)
HIDDEN(in_passed_table, 6)
HIDDEN(after_long_jump, 7)
HIDDEN(in_fifth_argument, 8)

NOINLINE static void put(Action *place, Action action)
{
    *place = action;
}

NOINLINE static void call_at(const Action *place)
{
    CALL(*place);
}

NOINLINE void via_heap(void)
{
    Action *place = malloc(sizeof *place);
    put(place, in_heap);
    call_at(place);
    free(place);
}

NOINLINE void via_local(void)
{
    Action action = small;
    put(&action, in_local);
    CALL(action);
}

NOINLINE void via_aliased_variable(void)
{
    static Action action = small;
    put(&action, in_aliased_variable);
    CALL(action);
}

NOINLINE void via_copy(void)
{
    static const Action from[] = { small, in_copy };
    static Action to[] = { small, small };
    memcpy(to, from, one * sizeof to);
    CALL(to[one]);
}

typedef struct __attribute__((packed)) {
    char tag;
    Action action;
} Packed;

NOINLINE static void call_packed(const Packed *packed)
{
    Action action;
    memcpy(&action, (const char *)packed + one, one * sizeof action);
    CALL(action);
}

NOINLINE void via_packed(void)
{
    static const Packed packed __attribute__((aligned(4))) = { 1, in_packed };
    call_packed(&packed);
}

NOINLINE void via_passed_table(void)
{
    static const Action passed[] = { small, in_passed_table, small };
    CALL(passed[zero]);
    call_at(passed + one);
}

static jmp_buf landing;

NOINLINE static void jump_back(void)
{
    longjmp(landing, 1);
}

NOINLINE void via_long_jump(void)
{
    Action volatile action = small;
    if (setjmp(landing)) {
        CALL(action);
        return;
    }
    action = after_long_jump;
    jump_back();
}

NOINLINE static void call_fifth(int a, int b, int c, int d, Action action)
{
    if (a + b + c + d)
        CALL(action);
}

NOINLINE void via_fifth_argument(void)
{
    call_fifth(one, zero, zero, zero, in_fifth_argument);
}

int main(void)
{
    set_variable(in_variable);
    for (;;) {
        via_table();
        via_biased_table();
        via_variable();
        via_argument();
        via_result();
        via_choice();
        via_heap();
        via_local();
        via_aliased_variable();
        via_copy();
        via_packed();
        via_passed_table();
        via_long_jump();
        via_fifth_argument();
    }
}
