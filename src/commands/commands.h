/* The commands. Each lives in the file of its name, and is listed in main.c. */
#pragma once

#include "cli/command.h"

extern const Command sample_command;
extern const Command backtrace_command;
extern const Command top_command;
extern const Command trace_command;
extern const Command report_command;
extern const Command annotate_command;
extern const Command stack_command;
extern const Command diff_command;
extern const Command check_command;
extern const Command list_command;
extern const Command selftest_command;
