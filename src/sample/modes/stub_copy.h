/* Unwinds what the firmware's sample handler copied. */
#pragma once

#include "sample/firmware_stub.h"
#include "unwind/unwind.h"

typedef struct {
    FpprofSample header;
    Snapshot snapshot; /* the interrupted code's registers, and the words that the walk needed */
    Stack stack;
} StubSample;

/* Given `sample->header`, reads as much of the copy as the walk needs. The stack is empty and
 * truncated if the handler could not see the interrupted code. */
bool stub_sample_unwind(StubSample *sample, Target *target, const FpprofSamplerInfo *info,
                        const Unwinder *unwinder, GError **error);
