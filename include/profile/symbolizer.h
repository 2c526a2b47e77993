/* The last step of a sample: turns its addresses into a profile's frames. It may parse DWARF, so
 * use it only while the core runs. */
#pragma once

#include "elf/rom.h"
#include "profile/profile.h"
#include "profile/raw_sample.h"

typedef struct Symbolizer Symbolizer;

/* `image` may be NULL, and frames are then addresses. Otherwise `profile` gets its fingerprints. */
Symbolizer *symbolizer_new(const Image *image, Profile *profile);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* Names code by `rom` from now on, where the image has none, and gives the profile a copy. `rom`
 * may be NULL. */
void symbolizer_set_rom(Symbolizer *symbolizer, Rom *rom);

/* A SampleSink's function: symbolizes the sample and adds it to the profile. */
void symbolizer_add_sample(void *data, const RawSample *sample);

/* These add no sample. They symbolize a sample's stack, or one traced call. */
StackId symbolizer_stack(Symbolizer *symbolizer, const RawSample *sample);
FrameId symbolizer_call(Symbolizer *symbolizer, uint32_t address, TracedCall call);

/* The function that holds `address`, with no line. Its name is "" if there is none. */
ProfileFrame symbolizer_function(const Image *image, uint32_t address);
