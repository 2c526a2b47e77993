/* picolibc's start-up code, formatting, scanning, sorting, heap and mathematics. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noipa))

enum { VALUES = 12, LINE_SIZE = 48 };

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

NOINLINE static char *format(unsigned number)
{
    char *line = malloc(LINE_SIZE);
    double value = pow(1.5, number % 9) * sin(number) + log1p(number);
    snprintf(line, LINE_SIZE, "%.9g %llu", value, number * 1000003ull);
    return line;
}

NOINLINE static void scan(const char *line)
{
    double value = 0;
    if (sscanf(line, "%lf", &value) != 1 || value != strtod(line, NULL))
        __builtin_trap();
}

NOINLINE static void tell_time(time_t seconds)
{
    char line[LINE_SIZE];
    struct tm parts;
    if (!strftime(line, sizeof line, "%F %T", gmtime_r(&seconds, &parts)) ||
        mktime(&parts) != seconds)
        __builtin_trap();
}

int main(void)
{
    for (unsigned round = 0;; round++) {
        char *lines[VALUES];
        for (unsigned i = 0; i < VALUES; i++)
            lines[i] = format(round % 1000 * VALUES + i);
        qsort(lines, VALUES, sizeof *lines, by_text);
        for (unsigned i = 0; i < VALUES; i++) {
            scan(lines[i]);
            free(lines[i]);
        }
        tell_time(round % 1000 * 999983);
    }
}
