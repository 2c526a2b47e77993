/* Text that came from a file, a probe or a target, made safe to show. */
#pragma once

/* Returns a new valid UTF-8 copy of `text`, with U+FFFD for each control character. */
char *text_printable(const char *text);

/* The same, but line feeds and tabs stay. */
char *text_printable_lines(const char *text);

/* Returns the NULL-terminated `words` as one new string. Unlike g_strjoinv(), it takes constants.
 */
char *text_join(const char *const *words, const char *separator);

/* Where `word` is among the NULL-terminated `words`; 0 if it is NULL or not there. */
int text_index(const char *const *words, const char *word);
