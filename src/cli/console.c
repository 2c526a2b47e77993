#include "cli/console.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "os/host.h"

enum { MAX_LINE_BYTES = 4096 };

static const double PROGRESS_INTERVAL = 0.1;
static const char ERASE_LINE[] = "\r\033[K";

/* There is one, as there is one stderr for all cores and back ends to share. */
static struct {
    /* Whole lines are shown, since firmware may send a character's bytes one at a time. */
    char line[MAX_LINE_BYTES + 1];
    size_t line_length;
    bool progress_shown;
    double progress_time;
} console;

static void erase_progress(void)
{
    if (console.progress_shown)
        fputs(ERASE_LINE, stderr);
    console.progress_shown = false;
}

static void show_line(void)
{
    console.line[console.line_length] = '\0';
    console.line_length = 0;
    g_autofree char *printable = text_printable_lines(console.line);
    erase_progress();
    fprintf(stderr, "%s\n", printable);
}

void console_write(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] != '\n' && text[i] != '\r' && text[i] != '\0')
            console.line[console.line_length++] = text[i];
        if (text[i] == '\n' || console.line_length == MAX_LINE_BYTES)
            show_line();
    }
}

void console_progress(const char *format, ...)
{
    if (clock_now() - console.progress_time < PROGRESS_INTERVAL)
        return;
    console.progress_time = clock_now();
    if (!host_is_terminal(stderr))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s", ERASE_LINE, text);
    console.progress_shown = true;
}

void console_settle(void)
{
    erase_progress();
    if (console.line_length > 0)
        show_line();
}
