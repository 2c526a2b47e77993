/* The stacks of one firmware over one run: finding them, filling them and reading their marks. */
#pragma once

#include "commands/stack/usage.h"
#include "session/cores.h"
#include "unwind/unwind.h"

/* All that it points to must outlive the survey. */
typedef struct {
    const Cores *cores;
    const Image *image;       /* may be NULL */
    const Unwinder *unwinder; /* that goes through interrupts */
    const Rtos *rtos;         /* may be NULL */
    GPtrArray *regions;       /* of Mark; if empty, stacks come from the ELF and the kernel */
    uint32_t pattern;
    bool repaint;    /* erase the marks in a fill that is there already, and paint stacks whole */
    bool is_instant; /* the firmware will not be watched, so an earlier run's paint is wanted */
    bool is_gate;    /* a limit will be judged by the result */
    bool is_paced;   /* keep the halts to a small share of the time */
} SurveySetup;

typedef struct Survey Survey;

Survey *survey_new(const SurveySetup *setup);
void survey_free(Survey *survey);

/* Fills each stack that can be filled. */
bool survey_begin(Survey *survey, GError **error);

/* Call it often while the firmware runs. Now and then it looks after new and short-lived tasks. */
bool survey_keep_up(Survey *survey, GError **error);

/* A CollectorSetup's observer, for a Survey. The walk must go through interrupts. */
void survey_observe(void *data, const Stack *stack, StackId named, const Task *task);

/* Reads the marks for the last time. */
bool survey_end(Survey *survey, GError **error);

/* A new array of the Marks, which it does not own: the main stacks and then the tasks by name, or
 * else the regions. */
GPtrArray *survey_marks(const Survey *survey);

/* NULL, or why some stacks may be missing. */
const char *survey_caveat(const Survey *survey);
