#include "cli/console.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "os/host.h"

enum { MAX_LINE_BYTES = 4096 };

static const double PROGRESS_INTERVAL = 0.1;
static const char ERASE_LINE[] = "\r\033[K";

/* Whole lines are shown, since firmware may send a character's bytes one at a time. */
static char line[MAX_LINE_BYTES + 1];
static size_t line_length;
static bool progress_shown;
static double progress_time;

static void erase_progress(void)
{
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
}

static void show_line(void)
{
    line[line_length] = '\0';
    line_length = 0;
    g_autofree char *printable = text_printable_lines(line);
    erase_progress();
    fprintf(stderr, "%s\n", printable);
}

void console_write(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\n' && text[i] != '\r' && text[i] != '\0')
            line[line_length++] = text[i];
        if (text[i] == '\n' || line_length == MAX_LINE_BYTES)
            show_line();
    }
}

void console_progress(const char *format, ...)
{
    if (clock_now() - progress_time < PROGRESS_INTERVAL)
        return;
    progress_time = clock_now();
    if (!host_is_terminal(stderr))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s", ERASE_LINE, text);
    progress_shown = true;
}

void console_settle(void)
{
    erase_progress();
    if (line_length > 0)
        show_line();
}
