/* Every distinct stack, and what has run on it since the last flush. */
#pragma once

#include "profile/raw_sample.h"
#include "sample/count/blocks.h"

/* A stack without its innermost frame. */
typedef struct CallPath CallPath;

typedef struct CallTree CallTree;

CallTree *call_tree_new(void);
void call_tree_free(CallTree *tree);

/* The empty stack of a thread. `task` may be NULL, and is copied. */
CallPath *call_tree_thread(CallTree *tree, const Task *task);
const Task *call_path_task(const CallPath *path);

/* The stack on which a handler begins: `below` with a frame at `pc`, or if that is NULL an empty
 * one. */
CallPath *call_tree_handler(CallTree *tree, CallPath *below, uint32_t pc, unsigned exception);

CallPath *call_tree_call(CallTree *tree, CallPath *caller, uint32_t return_address);

/* Counts runs of `block`, of which one may begin a call. */
void call_tree_count(CallTree *tree, CallPath *path, Block *block, uint64_t runs, bool is_call);

/* A sample at `pc`, whose frames last until the next call of this or of call_tree_flush(). */
RawSample call_tree_sample(CallTree *tree, const CallPath *path, uint32_t pc);

/* Gives `sink` a sample for each instruction and stack, in the order of their first runs, and
 * starts from zero. Returns their number. */
size_t call_tree_flush(CallTree *tree, SampleSink sink);
