/* Stacks for people to read: a line for each frame, and the same as a table for JSON and Markdown.
 */
#pragma once

#include "output/format.h"
#include "output/table.h"
#include "sample/crash/backtrace.h"

typedef struct StackListing StackListing;

/* `image` may be NULL. */
StackListing *stack_listing_new(const Image *image);
void stack_listing_free(StackListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackListing, stack_listing_free)

/* `ended` is NULL, or why the firmware runs no further. */
void stack_listing_add_core(StackListing *listing, unsigned core, const Backtrace *backtrace,
                            const char *ended);

/* For a stack that the firmware has logged, innermost first. `interrupted_by` may be NULL. */
void stack_listing_add_frame(StackListing *listing, uint32_t address, bool is_caller,
                             const char *interrupted_by);
void stack_listing_add_exc_return(StackListing *listing, uint32_t exc_return);

/* Only the frames, of a stack that holds no handler. */
void stack_listing_add_thread(StackListing *listing, const Stack *stack);

/* The StackFrames that a count has followed, in which no EXC_RETURN is known. */
void stack_listing_add_counted(StackListing *listing, const GArray *frames);

/* The SourceFrames of an async task's `.await` points, which have no addresses. */
void stack_listing_add_awaits(StackListing *listing, const GArray *awaits);

/* Adds more lines for people, and takes over the table that says the same. */
void stack_listing_append(StackListing *listing, const char *text, Table *table);

/* A new array of its frames, as JSON has them. */
json_t *stack_listing_frames(const StackListing *listing);

/* A new phrase that says why `stack` ends where it does. */
char *stack_listing_describe_end(const Stack *stack);

/* Borrows the lines for people. */
const char *stack_listing_text(const StackListing *listing);

/* Puts them between the error's cause and its hint. */
void stack_listing_add_to_error(const StackListing *listing, GError *error);

/* An OutputWriter for TABLE_FORMATS, whose `data` is the listing. */
void stack_listing_write(Format format, FILE *stream, void *data);
