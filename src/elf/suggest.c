#include "elf/suggest.h"

#include "base/suggest.h"
#include "elf/symbols.h"

char *image_function_hint(const Image *image, const char *name)
{
    Suggestion suggestion = { .typed = name };
    size_t count;
    const Symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++)
        if (symbols[i].is_function)
            suggestion_consider(&suggestion, symbol_name(image, &symbols[i]));
    return suggestion_hint(&suggestion);
}
