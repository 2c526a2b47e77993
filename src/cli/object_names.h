/* Names a kernel's queue or mutex as the firmware's source does. */
#pragma once

#include "elf/symbols.h"
#include "sample/waits/task_list.h"

typedef struct ObjectNames ObjectNames;

/* The core may be running: handles seldom change. */
ObjectNames *object_names_new(const Image *image, const TaskList *tasks, Target *target);
void object_names_free(ObjectNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectNames, object_names_free)

/* A new string: the object's own variable; else the one that points to it; else `kernel_name`,
 * unless that is empty; else its place within a variable, or its address. */
char *object_names_find(ObjectNames *names, uint32_t object, const char *kernel_name,
                        GError **error);
