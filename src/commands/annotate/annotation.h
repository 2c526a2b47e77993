/* The instructions of one function, wherever they were inlined, with their samples. */
#pragma once

#include "commands/annotate/pc_counts.h"
#include "elf/source.h"
#include "elf/symbols.h"
#include "profile/profile.h"

typedef struct {
    PcCount count;
    const Symbol *host;   /* the function that holds it in the end */
    SourceFrame source;   /* its place in the annotated function */
    ProfileFrame inlined; /* the innermost function that was inlined there, if it has a name */
} AnnotatedInstruction;

typedef struct {
    const ProfileFrame *function;
    GPtrArray *hosts;     /* Symbol, by address: those that were sampled in the function */
    GArray *instructions; /* AnnotatedInstruction, by address */
    double self;
    double callees;
} Annotation;

/* `function` is any of its frames. It borrows from that and from `image`. */
Annotation annotation_new(const Image *image, const PcCounts *counts, const ProfileFrame *function);
void annotation_clear(Annotation *annotation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Annotation, annotation_clear)
