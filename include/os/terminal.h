/* The whole terminal, borrowed for a live view. Meanwhile what goes to stderr is held back. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Screen Screen;

typedef struct {
    unsigned rows;
    unsigned columns;
} ScreenSize;

/* stdout must be a terminal. It is given back while the program is suspended. */
Screen *screen_new(void);

/* Gives the terminal back as it was, and shows what was held back. */
void screen_free(Screen *screen);

/* Follows resizing and job control, and is true if the screen needs drawing for that. */
bool screen_poll(Screen *screen);

ScreenSize screen_size(const Screen *screen);

/* The next key that was pressed, or 0. Never waits. */
char screen_key(const Screen *screen);

/* Shows as much of `text` as fits above `footer`, which gets the last row. */
void screen_draw(const Screen *screen, const char *text, const char *footer);
