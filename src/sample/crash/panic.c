#include "sample/crash/panic.h"

#include <string.h>

#include "elf/source.h"
#include "session/data.h"
#include "unwind/analysis/path_summary.h"

enum { NONE = -1 };

/* A function that reports a failure, and which of its arguments say what. */
typedef struct {
    const char *name;
    PanicKind kind;
    int file, line, message;
} Reporter;

static const Reporter REPORTERS[] = {
    { "__assert_func", PANIC_ASSERTION, 0, 1, 3 },    /* newlib, picolibc */
    { "__assert_fail", PANIC_ASSERTION, 1, 2, 0 },    /* LLVM's libc */
    { "__aeabi_assert", PANIC_ASSERTION, 1, 2, 0 },   /* Arm's and IAR's */
    { "assert_failed", PANIC_ASSERTION, 0, 1, NONE }, /* ST's HAL */
    { "panic", PANIC_CALLED, NONE, NONE, 0 },         /* pico-sdk's, which is like printf */
};

static const char RUST_HANDLER[] = "*rust_begin_unwind";
static const char *const RUST_PANICS[] = { RUST_HANDLER, "core::panicking::*", "_defmt_panic" };

static bool read_word(void *data, uint32_t address, uint32_t *word)
{
    const Firmware *firmware = data;
    return data_read(firmware->target, firmware->image, address, word, sizeof *word);
}

/* NULL unless text is there. */
static char *read_string(Firmware firmware, uint32_t address)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char bytes[4];
    for (uint32_t at = address; address && text->len <= PANIC_MAX_TEXT; at++) {
        /* A constant may end at any byte; elsewhere, a word takes no longer than a byte. */
        bool is_constant = image_read(firmware.image, at, &bytes[at % 4], 1);
        if (!is_constant && (at == address || at % 4 == 0) &&
            !data_read(firmware.target, firmware.image, at & ~3u, bytes, sizeof bytes))
            return NULL;
        char byte = bytes[at % 4];
        if (byte == '\0')
            break;
        if (g_ascii_iscntrl(byte) && !strchr("\t\n\r\033", byte))
            return NULL;
        g_string_append_c(text, byte);
    }
    if (text->len > PANIC_MAX_TEXT)
        return g_strconcat(text->str, "...", NULL);
    return text->len && g_utf8_validate(text->str, -1, NULL) ? g_strdup(text->str) : NULL;
}

static char *string_argument(Firmware firmware, const CallArguments *arguments, int number)
{
    return number != NONE && arguments->known[number]
               ? read_string(firmware, arguments->value[number])
               : NULL;
}

typedef struct {
    Firmware firmware;
    const CallArguments *arguments;
    unsigned next;
} Conversions;

/* Stops at the first that is not plain, since it cannot tell how many registers that one takes. */
static gboolean convert(const GMatchInfo *match, GString *result, void *data)
{
    Conversions *conversions = data;
    g_autofree char *whole = g_match_info_fetch(match, 0);
    g_autofree char *width = g_match_info_fetch(match, 1);
    char letter = whole[strlen(whole) - 1];
    if (g_str_equal(whole, "%%")) {
        g_string_append_c(result, '%');
        return false;
    }
    unsigned number = conversions->next++;
    bool is_plain = letter != '%' && number < CALL_ARGUMENTS;
    bool is_known = is_plain && conversions->arguments->known[number];
    uint32_t value = is_known ? conversions->arguments->value[number] : 0;
    g_autofree char *text = !is_known       ? NULL
                            : letter == 's' ? read_string(conversions->firmware, value)
                            : letter == 'u' ? g_strdup_printf("%u", value)
                            : letter == 'x' ? g_strdup_printf("%0*x", atoi(width), value)
                            : letter == 'X' ? g_strdup_printf("%0*X", atoi(width), value)
                                            : g_strdup_printf("%d", (int32_t)value);
    g_string_append(result, text ? text : whole);
    return !is_plain;
}

static char *format_message(Firmware firmware, const char *format, const CallArguments *arguments)
{
    g_autoptr(GRegex) conversion =
        g_regex_new("%(?|()%|()s|()l?[diu]|(0[1-8]|)l?[xX]|())", G_REGEX_RAW, 0, NULL);
    Conversions conversions = { firmware, arguments, .next = 1 };
    return g_regex_replace_eval(conversion, format, -1, 0, 0, convert, &conversions, NULL);
}

static Panic read_report(Firmware firmware, const Reporter *reporter, CallArguments arguments)
{
    Panic panic = { reporter->kind, string_argument(firmware, &arguments, reporter->message),
                    .file = string_argument(firmware, &arguments, reporter->file) };
    if (panic.file && arguments.known[reporter->line])
        panic.line = arguments.value[reporter->line];
    if (panic.message && reporter->kind == PANIC_CALLED) {
        g_autofree char *format = panic.message;
        panic.message = format_message(firmware, format, &arguments);
    }
    return panic;
}

/* Code in RAM reaches flash through a linker's veneer. */
static const Reporter *find_reporter(const Image *image, const Symbol *function)
{
    for (const Reporter *row = REPORTERS; row < REPORTERS + G_N_ELEMENTS(REPORTERS); row++) {
        g_autofree char *veneer = g_strdup_printf("__%s_veneer", row->name);
        if (!g_str_equal(function->raw_name, row->name) && !g_str_equal(function->raw_name, veneer))
            continue;
        /* Working code may have a `panic` too. */
        bool may_return = path_summary_at(image, function->range.address).may_return;
        return row->kind == PANIC_CALLED && may_return ? NULL : row;
    }
    return NULL;
}

static bool is_rust_panic(const Image *image, const StackFrame *frame)
{
    SourceFrame sources[SOURCE_MAX_FRAMES];
    for (size_t i = image_source_at(image, frame->address - (frame->kind == FRAME_CALLER), sources);
         i-- > 0;)
        for (size_t k = 0; k < G_N_ELEMENTS(RUST_PANICS) && sources[i].function; k++)
            if (g_pattern_match_simple(RUST_PANICS[k], sources[i].function))
                return true;
    return false;
}

Panic panic_find(Firmware firmware, const Stack *stack, const Registers *registers)
{
    const Image *image = firmware.image;
    CoreMemory core = { registers, read_word, &firmware };
    Panic panic = { 0 };
    for (size_t i = stack->depth; i-- > 1;) {
        /* An empty loop may share its code with a panic's, but an exception's handler is not
         * called. */
        if (stack->frames[i].kind != FRAME_CALLER)
            continue;
        if (is_rust_panic(image, &stack->frames[i - 1]))
            panic.kind = PANIC_CALLED;
        const Symbol *function = call_target(image, &stack->frames[i]);
        const Reporter *reporter = function ? find_reporter(image, function) : NULL;
        if (reporter)
            return read_report(firmware, reporter, call_arguments(image, stack, i, core));
        if (function && g_pattern_match_simple(RUST_HANDLER, symbol_name(image, function))) {
            CallArguments arguments = call_arguments(image, stack, i, core);
            if (arguments.known[0])
                rust_panic_read(firmware, arguments.value[0], &panic);
            break;
        }
    }
    return panic;
}
