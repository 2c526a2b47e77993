/* Duktape compiles and runs a script, whose errors unwind by longjmp. */

#include <duktape.h>

static const char SCRIPT[] =
    "function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }"
    "var rows = [], caught = 0;"
    "for (var i = 0; i < 12; i++) {"
    "    rows.push({ name: 'row ' + i * 7 % 12, value: Math.sqrt(fibonacci(i % 8)) });"
    "    try { rows[i].missing.field; } catch (error) { caught++; }"
    "}"
    "rows.sort(function (a, b) { return a.name.localeCompare(b.name); });"
    "var text = JSON.stringify(rows).replace(/row (\\d+)/g, '$1');"
    "JSON.parse(text).length + caught;";

/* newlib leaves the clock to the firmware. */
int _gettimeofday(struct timeval *time, void *zone)
{
    (void)zone;
    *time = (struct timeval){ 0 };
    return 0;
}

int main(void)
{
    duk_context *context = duk_create_heap_default();
    for (;;) {
        if (duk_peval_string(context, SCRIPT) != 0 || duk_get_int(context, -1) != 24)
            __builtin_trap();
        duk_pop(context);
        duk_gc(context, 0);
    }
}
