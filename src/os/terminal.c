#include "os/terminal.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "os/host.h"
#include "os/signals.h"
#include "os/temp_file.h"

/* The alternate screen, with no cursor and with long lines cut off. */
static const char ENTER[] = "\033[?1049h\033[?25l\033[?7l";
static const char LEAVE[] = "\033[?7h\033[?25h\033[?1049l";

static const ScreenSize DEFAULT_SIZE = { 24, 80 };

struct Screen {
    bool shown;
    bool has_keys;
    struct termios original;
    ScreenSize size;
    FILE *held; /* stands in for stderr; NULL if that is not the terminal */
    int real_stderr;
};

static void hold_stderr(Screen *screen)
{
    screen->held = isatty(STDERR_FILENO) ? temp_file_open(NULL) : NULL;
    if (!screen->held)
        return;
    screen->real_stderr = host_dup(STDERR_FILENO);
    dup2(fileno(screen->held), STDERR_FILENO);
}

static void release_stderr(Screen *screen)
{
    if (!screen->held)
        return;
    dup2(screen->real_stderr, STDERR_FILENO);
    close(screen->real_stderr);
    temp_file_copy(screen->held, stderr);
    fclose(screen->held);
}

static void emit(const char *text)
{
    fputs(text, stdout);
    fflush(stdout);
}

static void show(Screen *screen)
{
    screen->shown = true;
    screen->has_keys = tcgetattr(STDIN_FILENO, &screen->original) == 0;
    if (screen->has_keys) {
        struct termios cbreak = screen->original;
        cbreak.c_lflag &= ~(ICANON | ECHO);
        cbreak.c_cc[VMIN] = 0;
        cbreak.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &cbreak);
    }
    hold_stderr(screen);
    emit(ENTER);
}

static void hide(Screen *screen)
{
    if (!screen->shown)
        return;
    emit(LEAVE);
    if (screen->has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->original);
    release_stderr(screen);
    screen->shown = screen->has_keys = false;
}

/* The next poll shows it again. */
static bool hide_for_suspend(void *screen, GError **error G_GNUC_UNUSED)
{
    hide(screen);
    return true;
}

Screen *screen_new(void)
{
    static const SuspendHook hook = { .before = hide_for_suspend };
    Screen *screen = g_new0(Screen, 1);
    stop_add_hook(&hook, screen);
    return screen;
}

void screen_free(Screen *screen)
{
    if (!screen)
        return;
    hide(screen);
    stop_remove_hook(screen);
    g_free(screen);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static ScreenSize measure(void)
{
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || !window.ws_row || !window.ws_col)
        return DEFAULT_SIZE;
    return (ScreenSize){ window.ws_row, window.ws_col };
}

bool screen_poll(Screen *screen)
{
    if (is_in_background()) {
        hide(screen);
        return false;
    }
    ScreenSize size = measure();
    bool changed =
        !screen->shown || size.rows != screen->size.rows || size.columns != screen->size.columns;
    screen->size = size;
    if (!screen->shown)
        show(screen);
    return changed;
}

ScreenSize screen_size(const Screen *screen)
{
    return screen->size;
}

char screen_key(const Screen *screen)
{
    char key;
    return screen->has_keys && read(STDIN_FILENO, &key, 1) == 1 ? key : 0;
}

void screen_draw(const Screen *screen, const char *text, const char *footer)
{
    if (!screen->shown)
        return;
    /* One write that covers the old frame, since clearing it first would flicker. */
    g_autoptr(GString) frame = g_string_new(NULL);
    for (unsigned row = 1; row < screen->size.rows; row++) {
        int length = (int)strcspn(text, "\n");
        g_string_append_printf(frame, "\033[%uH%.*s\033[K", row, length, text);
        text += length + (text[length] == '\n');
    }
    g_string_append_printf(frame, "\033[%uH%s\033[K", screen->size.rows, footer);
    emit(frame->str);
}
