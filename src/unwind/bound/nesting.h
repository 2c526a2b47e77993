/* What exceptions add to a stack. */
#pragma once

#include "unwind/bound/edges.h"

/* The most that the core pushes as it takes an exception, with the word that aligns it. */
uint32_t exception_frame_bytes(const Binary *binary);

/* A new array of the Nodes of the handlers, each once, in the order of their vectors. */
GPtrArray *nesting_handlers(const Edges *edges);

/* A new array of the handlers that take the most stack if all are active at once. One may be in it
 * several times, and any that has no bound is. The graph must have been solved. */
GPtrArray *nesting_worst(const Edges *edges);

/* A new string that completes "It is assumed that". */
char *nesting_assumption(const Edges *edges);
