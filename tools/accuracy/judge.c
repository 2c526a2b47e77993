/* Runs firmware on the virtual core, stops it at random instructions, and compares what each
 * unwinding method says with the shadow stack. Prints the counts as JSON. */
#include <jansson.h>

#include "board.h"
#include "elf/rom.h"
#include "elf/symbols.h"
#include "unwind/outside.h"
#include "unwind/unwind.h"

typedef enum { EXACT, NEVER_SAVED, TRUNCATED, WRONG, VERDICT_COUNT } Verdict;

static const char *const VERDICT_NAMES[] = { "exact", "never_saved", "truncated", "wrong" };

enum { METHOD_COUNT = UNWIND_DWARF + 1, MAX_EXAMPLES = 8, TIMED_WALKS = 20 };

static struct {
    BoardOptions board;
    int samples, gap, seed, known_files;
    gboolean stops_at_handlers, is_timed, names_stacks, checks_names;
    char **paths;
} arguments = { .samples = 10000, .gap = 100, .seed = 1 };

typedef struct {
    Unwinder *unwinder;
    json_t *places;   /* how often each function was the last right frame of an inexact stack */
    json_t *examples; /* the first stack for some of those */
    json_t *stacks;   /* how often each was found, by name, behind the way that it ended */
    size_t verdicts[VERDICT_COUNT];
    size_t words, broken_promises;
    double microseconds;
} Method;

typedef struct {
    const Image *image;
    Board *board;
    const TrueFrame *truth;
    size_t depth;
    Snapshot snapshot;
    Stack stack;
} Sample;

static const char *name_at(const Image *image, uint32_t address, bool is_pc)
{
    const char *in_rom = rom_name_at(image_rom(image), address - !is_pc);
    const Symbol *function = image_function_at(image, address - !is_pc);
    if (image_may_be_rom(image, address - !is_pc))
        return ROM_UNNAMED;
    return in_rom ? in_rom : function ? symbol_name(image, function) : "[unknown]";
}

static void count(json_t *counts, const char *key)
{
    json_int_t before = json_integer_value(json_object_get(counts, key));
    json_object_set_new(counts, key, json_integer(before + 1));
}

static void fetch_register(Sample *sample, CpuRegister number)
{
    registers_set(&sample->snapshot.registers, number, board_register(sample->board, number));
}

static bool fetch_word(Sample *sample, uint32_t address)
{
    uint32_t word;
    uint32_t *place = board_word(sample->board, address, &word)
                          ? snapshot_add(&sample->snapshot, (Span){ address, 1 })
                          : NULL;
    if (place)
        *place = word;
    return place;
}

/* Gives the walk only what it asks for, and holds it to its word about what that will be. */
static void walk(Method *method, Sample *sample)
{
    const Stack *stack = &sample->stack;
    RegisterSet registers =
        unwinder_registers_at(method->unwinder, board_register(sample->board, CPU_PC));
    method->broken_promises += (registers & ~unwinder_registers(method->unwinder)) != 0;
    snapshot_clear(&sample->snapshot);
    for (; registers; registers &= registers - 1)
        fetch_register(sample, __builtin_ctzll(registers));

    uint32_t promised = 0;
    for (;;) {
        unwinder_walk(method->unwinder, &sample->snapshot, &sample->stack);
        if (stack->end == END_NEEDS_REGISTER) {
            method->broken_promises += promised || stack->missing <= CPU_XPSR;
            fetch_register(sample, stack->missing);
        } else if (stack->end == END_NEEDS_WORD && fetch_word(sample, stack->missing)) {
            method->broken_promises += stack->missing < promised;
            promised = promised || stack->may_leave_stack ? promised : stack->missing;
        } else {
            return;
        }
    }
}

static bool has_right_names(const Sample *sample)
{
    for (size_t i = 0; arguments.checks_names && i < sample->stack.depth; i++) {
        uint32_t address = sample->truth[i].address - !sample->truth[i].is_pc;
        if (rom_name_at(image_rom(sample->image), address) ||
            image_may_be_rom(sample->image, address))
            continue;
        const Symbol *function = image_function_at(sample->image, address);
        if (!function || !board_is_named(sample->board, address, function->raw_name))
            return false;
    }
    return true;
}

static size_t count_right_frames(const Sample *sample)
{
    size_t right = 0;
    for (; right < MIN(sample->depth, sample->stack.depth); right++) {
        const StackFrame *frame = &sample->stack.frames[right];
        const TrueFrame *truth = &sample->truth[right];
        if (frame->address != truth->address || (frame->kind != FRAME_CALLER) != truth->is_pc)
            break;
    }
    return right;
}

/* Whether the stack from the last right frame's sp up to its caller's has the return address, or
 * for a halted frame, any register. The unwinder's own word for it does not count. */
static bool is_return_address_kept(const Sample *sample, size_t right)
{
    const TrueFrame *last = &sample->truth[right - 1], *caller = last + 1;
    if (caller->is_pc)
        return true;
    for (CpuRegister number = CPU_R0; right == 1 && number <= CPU_LR; number++)
        if (board_register(sample->board, number) == (caller->address | 1))
            return true;
    uint32_t word;
    for (uint32_t at = last->sp; at < caller->sp; at += 4)
        if (board_word(sample->board, at, &word) && word == (caller->address | 1))
            return true;
    return false;
}

static Verdict judge(const Sample *sample, size_t right)
{
    const Stack *stack = &sample->stack;
    if (right < stack->depth)
        return WRONG;
    if (stack_is_complete(stack)) {
        bool is_handler = right < sample->depth && sample->truth[right].is_pc;
        bool ends_rightly = stack->end == END_INTERRUPT ? is_handler : right == sample->depth;
        return ends_rightly && has_right_names(sample) ? EXACT : WRONG;
    }
    bool is_excused = stack->end == END_NEVER_SAVED && right < sample->depth &&
                      !is_return_address_kept(sample, right);
    return is_excused ? NEVER_SAVED : TRUNCATED;
}

static json_t *describe_frame(const Image *image, uint32_t address, bool is_pc)
{
    return json_sprintf("%08x %s", address, name_at(image, address, is_pc));
}

static json_t *describe_sample(const Sample *sample)
{
    json_t *found = json_array(), *truth = json_array();
    for (size_t i = 0; i < sample->stack.depth; i++) {
        const StackFrame *frame = &sample->stack.frames[i];
        json_array_append_new(
            found, describe_frame(sample->image, frame->address, frame->kind != FRAME_CALLER));
    }
    for (const TrueFrame *frame = sample->truth; frame < sample->truth + sample->depth; frame++)
        json_array_append_new(truth, describe_frame(sample->image, frame->address, frame->is_pc));
    return json_pack("{so ss so}", "found", found, "end", stack_end_describe(sample->stack.end),
                     "true", truth);
}

static void note_miss(Method *method, const Sample *sample, Verdict verdict, size_t right)
{
    const TrueFrame *last = &sample->truth[right - 1];
    g_autofree char *place = g_strdup_printf("%s in %s", VERDICT_NAMES[verdict],
                                             name_at(sample->image, last->address, last->is_pc));
    if (!json_object_get(method->places, place) &&
        json_object_size(method->examples) < MAX_EXAMPLES)
        json_object_set_new(method->examples, place, describe_sample(sample));
    count(method->places, place);
}

static void count_named_stack(Method *method, const Sample *sample)
{
    static const char *const ROOTS[] = { [ROOT_NONE] = "[interrupt]",
                                         [ROOT_RESET] = "[reset]",
                                         [ROOT_THREAD] = "[thread]",
                                         [ROOT_NEW_STACK] = "[new stack]" };
    const Stack *stack = &sample->stack;
    g_autoptr(GString) text =
        g_string_new(stack_is_complete(stack) ? ROOTS[stack->root] : "[truncated]");
    for (const StackFrame *frame = stack->frames + stack->depth; frame-- > stack->frames;)
        g_string_append_printf(text, ";%s%s",
                               name_at(sample->image, frame->address, frame->kind != FRAME_CALLER),
                               frame->lent_stack ? ";[other stack]" : "");
    count(method->stacks, text->str);
}

/* Processor time, which other programs on the machine do not lengthen. */
static double thread_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static bool read_block(void *board, uint32_t address, uint8_t *bytes)
{
    return board_read(board, address, bytes, OUTSIDE_BLOCK_BYTES);
}

static void try_method(Method *method, Sample *sample)
{
    do
        walk(method, sample);
    while (unwinder_learn_outside(method->unwinder, &sample->stack, read_block, sample->board));
    size_t right = count_right_frames(sample);
    Verdict verdict = judge(sample, right);
    method->verdicts[verdict]++;
    method->words += sample->snapshot.word_count;
    if (arguments.names_stacks)
        count_named_stack(method, sample);
    if (verdict != EXACT)
        note_miss(method, sample, verdict, right);
    if (!arguments.is_timed)
        return;
    double start = thread_microseconds();
    for (int i = 0; i < TIMED_WALKS; i++)
        unwinder_walk(method->unwinder, &sample->snapshot, &sample->stack);
    method->microseconds += (thread_microseconds() - start) / TIMED_WALKS;
}

static json_t *finish_method(Method *method)
{
    json_t *result =
        json_pack("{sf si sI sf so so so}", "words", (double)method->words / arguments.samples,
                  "registers", __builtin_popcountll(unwinder_registers(method->unwinder)),
                  "broken_promises", (json_int_t)method->broken_promises, "microseconds",
                  method->microseconds / arguments.samples, "places", method->places, "examples",
                  method->examples, "stacks", method->stacks);
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        json_object_set_new(result, VERDICT_NAMES[verdict],
                            json_integer(method->verdicts[verdict]));
    unwinder_free(method->unwinder);
    return result;
}

/* Returns whether the sample has an exception in it. */
static bool take_truth(Sample *sample)
{
    const GArray *frames = board_true_stack(sample->board);
    sample->truth = (const TrueFrame *)frames->data;
    sample->depth = frames->len;
    for (size_t i = 1; i < sample->depth; i++)
        if (sample->truth[i].is_pc)
            return true;
    return false;
}

static json_t *run(Sample *sample)
{
    Method methods[METHOD_COUNT];
    for (UnwindMethod i = 0; i < (int)METHOD_COUNT; i++)
        methods[i] = (Method){
            .unwinder =
                unwinder_new(sample->image, (UnwindOptions){ i, !arguments.stops_at_handlers }),
            .places = json_object(),
            .examples = json_object(),
            .stacks = json_object(),
        };
    g_autoptr(GRand) random = g_rand_new_with_seed(arguments.seed);
    json_t *leaves = json_object();
    int taken = 0, in_handlers = 0, frames = 0;
    for (; taken < arguments.samples; taken++) {
        if (!board_run(sample->board, g_rand_int_range(random, 1, 2 * arguments.gap)))
            break;
        in_handlers += take_truth(sample);
        frames += sample->depth;
        count(leaves, name_at(sample->image, sample->truth->address, true));
        for (size_t i = 0; i < METHOD_COUNT; i++)
            try_method(&methods[i], sample);
    }
    json_t *result = json_pack("{si si si so}", "samples", taken, "in_handlers", in_handlers,
                               "frames", frames, "leaves", leaves);
    for (size_t i = 0; i < METHOD_COUNT; i++)
        json_object_set_new(result, UNWIND_NAMES[i], finish_method(&methods[i]));
    return result;
}

static Image *open_image(GError **error)
{
    g_auto(GStrv) paths = g_strdupv(arguments.paths);
    for (size_t i = g_strv_length(paths);
         arguments.known_files && (int)i-- > arguments.known_files;)
        g_clear_pointer(&paths[i], g_free);
    return image_open((const char *const *)paths, error);
}

static void add_rom(Image *image, Board *board)
{
    uint8_t header[ROM_HEADER_BYTES];
    uint32_t size = board_read(board, 0, header, sizeof header) ? rom_size(header) : 0;
    g_autofree uint8_t *data = g_malloc(size);
    if (!size || !image_has_room_for_rom(image, size) || !board_read(board, 0, data, size))
        return;
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(Rom) rom = rom_new(bytes);
    image_add_rom(image, rom);
}

int main(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        { "cpu", 0, 0, G_OPTION_ARG_STRING, &arguments.board.cpu, "The core, such as m4f", "NAME" },
        { "chip", 0, 0, G_OPTION_ARG_STRING, &arguments.board.chip, "As in simboard", "NAME" },
        { "rom", 0, 0, G_OPTION_ARG_FILENAME, &arguments.board.rom, "As in simboard", "FILE" },
        { "core", 0, 0, G_OPTION_ARG_INT, &arguments.board.core, "Sample this one", "N" },
        { "names", 0, 0, G_OPTION_ARG_NONE, &arguments.checks_names,
          "A whole stack is wrong unless each frame has its function's name", NULL },
        { "samples", 0, 0, G_OPTION_ARG_INT, &arguments.samples, "How many to take", "N" },
        { "gap", 0, 0, G_OPTION_ARG_INT, &arguments.gap, "Mean instructions between them", "N" },
        { "seed", 0, 0, G_OPTION_ARG_INT, &arguments.seed, "Of the gaps", "N" },
        { "known-files", 0, 0, G_OPTION_ARG_INT, &arguments.known_files,
          "Show the unwinder only the first N files", "N" },
        { "stop-at-handlers", 0, 0, G_OPTION_ARG_NONE, &arguments.stops_at_handlers,
          "Do not walk into interrupted code", NULL },
        { "stacks", 0, 0, G_OPTION_ARG_NONE, &arguments.names_stacks, "Count the stacks by name",
          NULL },
        { "time", 0, 0, G_OPTION_ARG_NONE, &arguments.is_timed, "Time the walks", NULL },
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.paths, NULL, "ELF..." },
        { 0 },
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    bool is_parsed = g_option_context_parse(context, &argc, &argv, &error);
    g_autoptr(Image) image =
        is_parsed && arguments.board.cpu && arguments.paths ? open_image(&error) : NULL;
    if (!image) {
        g_printerr("judge: %s\n", error ? error->message : "give --cpu and an ELF");
        return 2;
    }
    g_autoptr(Board) board = board_new(arguments.board, (const char *const *)arguments.paths);
    add_rom(image, board);
    g_autofree Sample *sample = g_new0(Sample, 1);
    sample->image = image;
    sample->board = board;
    json_auto_t *result = run(sample);
    return json_dumpf(result, stdout, JSON_INDENT(1)) ? 2 : 0;
}
