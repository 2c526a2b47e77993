/* Fails in the way that the symbol KIND says. The handlers have the shapes of pico-sdk's and ST's.
 */

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "cortex_m.h"
#include "rtt.h"

extern const char KIND[];

volatile uint32_t sink;

int _write(int file, const char *bytes, int count)
{
    (void)file;
    sink = (uint32_t)*bytes;
    return count;
}

void _exit(int status)
{
    (void)status;
    for (;;) {
    }
}

NOINLINE void print(const char *format, va_list values)
{
    sink = (uint32_t)*format + va_arg(values, uint32_t);
}

NOINLINE __attribute__((noreturn)) void panic(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print(format, values);
    va_end(values);
    _exit(1);
}

/* Weak, or Clang would not pass what it does not use. */
NOINLINE __attribute__((weak)) void assert_failed(const char *file, uint32_t line)
{
    (void)file;
    (void)line;
    for (;;) {
    }
}

NOINLINE void log_and_fault(unsigned count, uint32_t size)
{
    static char ring[200];
    rtt_open(0, "Terminal", ring, size, RTT_SKIP);
    _SEGGER_RTT.up[0].read = _SEGGER_RTT.up[0].write = size - 20;
    for (unsigned i = 0; i < count; i++) {
        rtt_print(0, "\033[31mstep ");
        rtt_put(0, (char)('a' + i));
        rtt_print(0, "\r\n");
    }
    __builtin_trap();
}

NOINLINE void check(uint32_t kind)
{
    static char name[] = "radio\033[2J";
    assert(kind != 1);
    sink++;
    assert(kind != 2 && "second");
    if (kind == 3)
        panic("out of memory\n");
    if (kind == 4)
        panic("%s: %d%% at %08x, %u", name, (int)(sink * 0 - kind), kind << 8, kind);
    if (kind == 5)
        panic("took %lld or %d", (long long)kind, 2);
    if (kind == 6)
        assert_failed("hal.c", 60);
    if (kind == 7)
        assert_failed("hal.c", 70);
    if (kind >= 8)
        log_and_fault(kind == 8 ? 6 : 20, kind == 8 ? 200 : 40);
    sink++;
}

int main(void)
{
    for (;;)
        check((uint32_t)KIND);
}
