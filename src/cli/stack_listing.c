#include "cli/stack_listing.h"

#include "arm/exception.h"
#include "elf/rom.h"
#include "elf/source.h"
#include "sample/crash/faults.h"

struct StackListing {
    const Image *image;
    GString *text;
    Table *table;
    json_t *cores;
    json_t *core;    /* the number of the one that is being added, or null */
    unsigned number; /* of its next frame */
};

static const TableColumn COLUMNS[] = {
    { "core", NULL, ALIGN_RIGHT },
    { "number", "#", ALIGN_RIGHT },
    { "address", "Address", ALIGN_LEFT },
    { "function", "Function", ALIGN_LEFT },
    { NULL, "Source", ALIGN_LEFT },
    { "file", NULL, ALIGN_LEFT },
    { "line", NULL, ALIGN_RIGHT },
    { "inlined", NULL, ALIGN_LEFT },
    { "interrupted_by", "Interrupted by", ALIGN_LEFT },
};

static const struct {
    const char *key, *phrase;
} STATES[] = {
    [CORE_RUNNING] = { "running", "is running" },
    [CORE_SLEEPING] = { "sleeping", "is asleep" },
    [CORE_HALTED] = { "halted", "is halted" },
    [CORE_LOCKED_UP] = { "locked up", "has locked up" },
};

static const char *const BREAKS[] = {
    [BREAK_LOCKUP] = "a lockup loses the pc",
    [BREAK_NOT_STACKED] = "the core could not write the exception frame",
    [BREAK_OVERRUN] = "what lay beyond the end of the stack is lost",
};

StackListing *stack_listing_new(const Image *image)
{
    StackListing *listing = g_new(StackListing, 1);
    *listing = (StackListing){
        .image = image,
        .text = g_string_new(NULL),
        .table = table_new("frames", COLUMNS, G_N_ELEMENTS(COLUMNS)),
        .cores = json_array(),
        .core = json_null(),
    };
    table_set(listing->table, "cores", listing->cores);
    return listing;
}

void stack_listing_free(StackListing *listing)
{
    g_string_free(listing->text, TRUE);
    table_free(listing->table);
    g_free(listing);
}

enum { NO_ADDRESS = -1 };

static void add_row(StackListing *listing, int64_t address, const SourceFrame *source, bool inlined,
                    const char *interrupted_by)
{
    const char *function = source->function ? source->function : "[unknown]";
    g_autofree char *place = !source->file  ? g_strdup("")
                             : source->line ? g_strdup_printf("%s:%u", source->file, source->line)
                                            : g_strdup(source->file);
    g_autofree char *where =
        address == NO_ADDRESS ? g_strdup("await") : g_strdup_printf("0x%08x", (uint32_t)address);
    g_string_append_printf(listing->text, "#%u %s %s%s%s\n", listing->number, where, function,
                           *place ? " at " : "", place);
    Table *table = listing->table;
    table_cell(table, json_incref(listing->core), "%s", "");
    table_integer(table, listing->number++);
    table_cell(table, address == NO_ADDRESS ? json_null() : json_integer(address), "%s", where);
    table_text(table, function);
    table_text(table, place);
    table_text(table, source->file);
    table_cell(table, source->line ? json_integer(source->line) : json_null(), "%s", "");
    table_cell(table, json_boolean(inlined), "%s", "");
    table_cell(table, interrupted_by ? json_string(interrupted_by) : json_null(), "%s",
               interrupted_by ? interrupted_by : "");
}

void stack_listing_add_frame(StackListing *listing, uint32_t address, bool is_caller,
                             const char *interrupted_by)
{
    SourceFrame sources[SOURCE_MAX_FRAMES] = { 0 };
    size_t count =
        listing->image ? image_source_at(listing->image, address - is_caller, sources) : 1;
    for (size_t i = 0; i < count; i++)
        add_row(listing, address, &sources[i], i + 1 < count, i ? NULL : interrupted_by);
}

static unsigned active_exception(const Backtrace *backtrace)
{
    return backtrace->dump->registers.value[CPU_XPSR] & XPSR_EXCEPTION_MASK;
}

/* Returns the new name of `exception`, which is 0 if a break has hidden it. */
static char *add_interruption(StackListing *listing, unsigned exception, uint32_t exc_return)
{
    char *name = exception ? exception_name(exception) : g_strdup("an exception");
    g_string_append_printf(listing->text, "-- interrupted by %s (EXC_RETURN 0x%08x)\n", name,
                           exc_return);
    return name;
}

/* Takes and returns the exception that is being handled at that point. */
static unsigned add_frames(StackListing *listing, const Stack *stack, unsigned exception)
{
    for (const StackFrame *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        g_autofree char *interrupted_by = NULL;
        if (frame->kind == FRAME_INTERRUPTED) {
            interrupted_by = add_interruption(listing, exception, frame->exc_return);
            exception = frame->exception;
        }
        /* A fault's pc may be anywhere. */
        if (frame->kind != FRAME_INTERRUPTED && image_may_be_rom(listing->image, frame->address))
            add_row(listing, frame->address, &(SourceFrame){ .function = ROM_UNNAMED }, false,
                    NULL);
        else
            stack_listing_add_frame(listing, frame->address, frame->kind == FRAME_CALLER,
                                    interrupted_by);
    }
    return exception;
}

static void add_stack(StackListing *listing, const Backtrace *backtrace)
{
    unsigned exception = add_frames(listing, &backtrace->stack, active_exception(backtrace));
    if (backtrace->broken_by == BREAK_NOT_STACKED) {
        if (backtrace->stack.exc_return)
            g_free(add_interruption(listing, exception, backtrace->stack.exc_return));
        exception = 0;
    }
    if (backtrace->outer.depth)
        g_string_append_printf(listing->text, "-- %s, so frames may be missing here\n",
                               BREAKS[backtrace->broken_by]);
    add_frames(listing, &backtrace->outer, exception);
}

G_GNUC_PRINTF(2, 3)
static void add_caption(StackListing *listing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_printf(listing->text, "%s\n", line);
    table_caption(listing->table, "%s", line);
}

/* Returns a new array of the faults. */
static json_t *add_state(StackListing *listing, unsigned core, const Backtrace *backtrace,
                         const char *ended)
{
    unsigned exception = active_exception(backtrace);
    g_autofree char *name = exception_name(exception);
    if (ended)
        add_caption(listing, "Core %u has stopped: %s.", core, ended);
    else
        add_caption(listing, "Core %u %s%s%s.", core, STATES[backtrace->dump->state].phrase,
                    exception ? " in " : "", exception ? name : "");
    json_t *faults = json_array();
    g_auto(GStrv) phrases = faults_are_active(backtrace->dump, &backtrace->stack)
                                ? faults_describe(backtrace->dump)
                                : NULL;
    for (char **phrase = phrases; phrase && *phrase; phrase++) {
        add_caption(listing, "Fault: %s.", *phrase);
        json_array_append_new(faults, json_string(*phrase));
    }
    return faults;
}

/* Returns a new object, or null. */
static json_t *add_overflow(StackListing *listing, const Overflow *overflow)
{
    if (!overflow->is_certain)
        return json_null();
    Range range = overflow->range;
    g_autofree char *place =
        range.size ? g_strdup_printf(" (%u bytes at 0x%08x)", range.size, range.address) : NULL;
    add_caption(listing, "Diagnosis: stack overflow on the %s%s%s%s.",
                overflow->is_task ? "stack of the task " : "", overflow->name,
                overflow->is_task ? "" : " stack", place ? place : "");
    return json_pack("{ss sb so so}", "stack", overflow->name, "task", overflow->is_task, "low",
                     range.size ? json_integer(range.address) : json_null(), "size",
                     range.size ? json_integer(range.size) : json_null());
}

/* Returns a new object, or null. */
static json_t *add_panic(StackListing *listing, const Panic *panic)
{
    if (!panic->kind)
        return json_null();
    bool is_assertion = panic->kind == PANIC_ASSERTION;
    g_autoptr(GString) text = g_string_new(is_assertion ? "Assertion failed" : "Panic");
    if (panic->file)
        g_string_append_printf(text, " %s %s", panic->line ? "at" : "in", panic->file);
    if (panic->line)
        g_string_append_printf(text, ":%u", panic->line);
    add_caption(listing, "%s%s%s", text->str, panic->message ? ": " : "",
                panic->message ? panic->message
                : panic->file  ? "."
                               : "; no message was found.");
    return json_pack("{ss ss? ss? so}", "kind", is_assertion ? "assertion" : "panic", "message",
                     panic->message, "file", panic->file, "line",
                     panic->line ? json_integer(panic->line) : json_null());
}

/* Returns a new array of the lines. */
static json_t *add_log(StackListing *listing, const LastWords *words)
{
    json_t *lines = json_array();
    for (char **line = words->log; line && *line; line++) {
        add_caption(listing, "RTT: %s", *line);
        json_array_append_new(lines, json_string(*line));
    }
    if (words->log_is_full)
        add_caption(listing, "The RTT channel is full, so later lines may be missing.");
    return lines;
}

static json_t *registers_to_json(const Registers *registers)
{
    json_t *object = json_object();
    for (CpuRegister i = 0; i < CPU_REGISTER_COUNT; i++)
        if (registers_has(registers, i))
            json_object_set_new(object, register_name(i), json_integer(registers->value[i]));
    return object;
}

char *stack_listing_describe_end(const Stack *stack)
{
    if (stack->end == END_NEEDS_REGISTER)
        return g_strdup_printf("the target does not give the register %s",
                               register_name(stack->missing));
    if (stack->end == END_NEEDS_WORD)
        return g_strdup_printf("the word at 0x%08x could not be read", stack->missing);
    return g_strdup(stack_end_describe(stack->end));
}

void stack_listing_add_core(StackListing *listing, unsigned core, const Backtrace *backtrace,
                            const char *ended)
{
    if (listing->text->len)
        g_string_append_c(listing->text, '\n');
    bool has_gap = backtrace->outer.depth > 0;
    const Stack *last = has_gap ? &backtrace->outer : &backtrace->stack;
    bool complete = stack_is_complete(last);
    g_autofree char *end = backtrace->broken_by && !has_gap ? g_strdup(BREAKS[backtrace->broken_by])
                                                            : stack_listing_describe_end(last);
    json_t *faults = add_state(listing, core, backtrace, ended);
    json_t *overflow = add_overflow(listing, &backtrace->overflow);
    json_t *summary = json_pack("{si ss so so sb sb ss so}", "core", (int)core, "state",
                                STATES[backtrace->dump->state].key, "faults", faults, "overflow",
                                overflow, "complete", complete, "gap", has_gap, "end", end,
                                "registers", registers_to_json(&backtrace->dump->registers));
    json_object_set_new(summary, "panic", add_panic(listing, &backtrace->last_words.panic));
    json_object_set_new(summary, "log", add_log(listing, &backtrace->last_words));
    json_array_append_new(listing->cores, summary);
    listing->core = json_object_get(summary, "core");
    listing->number = 0;
    add_stack(listing, backtrace);

    g_string_append_printf(listing->text, "-- %s%s\n", complete ? "" : "[truncated] ", end);
    if (has_gap)
        table_note(listing->table, "Core %u: frames may be missing, since %s.", core,
                   BREAKS[backtrace->broken_by]);
    if (!complete)
        table_note(listing->table, "Core %u: truncated, since %s.", core, end);
}

void stack_listing_add_exc_return(StackListing *listing, uint32_t exc_return)
{
    g_string_append_printf(listing->text, "-- interrupted (EXC_RETURN 0x%08x)\n", exc_return);
}

void stack_listing_add_thread(StackListing *listing, const Stack *stack)
{
    add_frames(listing, stack, 0);
}

void stack_listing_add_counted(StackListing *listing, const GArray *frames)
{
    add_caption(listing,
                "The count's last stack; where a function was stopped, its line is approximate.");
    unsigned exception = 0;
    for (guint i = 0; i < frames->len; i++) {
        const StackFrame *frame = &g_array_index(frames, StackFrame, i);
        g_autofree char *by = frame->kind == FRAME_INTERRUPTED ? exception_name(exception) : NULL;
        if (by)
            g_string_append_printf(listing->text, "-- interrupted by %s\n", by);
        exception = frame->kind == FRAME_CALLER ? exception : frame->exception;
        stack_listing_add_frame(listing, frame->address, frame->kind == FRAME_CALLER, by);
    }
}

void stack_listing_add_awaits(StackListing *listing, const GArray *awaits)
{
    for (guint i = 0; i < awaits->len; i++)
        add_row(listing, NO_ADDRESS, &g_array_index(awaits, SourceFrame, i), false, NULL);
}

void stack_listing_append(StackListing *listing, const char *text, Table *table)
{
    g_string_append(listing->text, text);
    table_append(listing->table, table);
}

json_t *stack_listing_frames(const StackListing *listing)
{
    return table_rows_to_json(listing->table);
}

const char *stack_listing_text(const StackListing *listing)
{
    return listing->text->str;
}

void stack_listing_add_to_error(const StackListing *listing, GError *error)
{
    g_autofree char *text = g_strchomp(g_strconcat("\n", listing->text->str, NULL));
    const char *hint = strstr(error->message, "\nhint: ");
    GString *message = g_string_new(error->message);
    g_string_insert(message, hint ? hint - error->message : -1, text);
    g_free(error->message);
    error->message = g_string_free(message, FALSE);
}

void stack_listing_write(Format format, FILE *stream, void *data)
{
    const StackListing *listing = data;
    if (format == FORMAT_TABLE)
        fputs(listing->text->str, stream);
    else
        table_write(listing->table, format, stream);
}
