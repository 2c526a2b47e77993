#include "sample/call_watch.h"

#include "arm/exception.h"
#include "elf/code.h"

/* From here up there is no code, and lr holds a marker. */
static const uint32_t SYSTEM_SPACE = 0xE0000000;

static CallFrame frame_of(const Registers *registers)
{
    return (CallFrame){ registers->value[CPU_LR] & ~1u, registers->value[CPU_SP] };
}

static bool returns_here(CallFrame call, const Registers *registers)
{
    return registers->value[CPU_PC] == call.return_address && registers->value[CPU_SP] == call.sp;
}

static bool loops_to_entry(const Image *image, uint32_t entry)
{
    const Symbol *function = image_function_at(image, entry);
    for (Sweep sweep = sweep_new(image, function ? function->range : (Range){ 0 });
         sweep_next(&sweep);) {
        ThumbOperation operation = sweep.instruction.operation;
        if ((operation == THUMB_BRANCH || operation == THUMB_BRANCH_IF) &&
            sweep.instruction.immediate == entry)
            return true;
    }
    return false;
}

static void stop_at_return(CallWatch *watch, CallFrame call)
{
    if (call.return_address < SYSTEM_SPACE)
        entries_add(&watch->stops, call.return_address);
}

static void ignore_entries(CallWatch *watch)
{
    watch->has_missed_call |= watch->may_switch_tasks;
    watch->watches_entries = false;
    watch->inner_count = 0;
}

static void choose_stops(CallWatch *watch)
{
    watch->stops = *watch->entries;
    stop_at_return(watch, watch->call);
    for (size_t i = 0; i < watch->inner_count; i++)
        stop_at_return(watch, watch->inner[i]);
    if (watch->stops.count > MAX_STOPS || watch->inner_entries == MAX_INNER_CALLS)
        ignore_entries(watch);
    if (watch->watches_entries)
        return;
    watch->stops.count = 0;
    stop_at_return(watch, watch->call);
}

static void end_inner_call(CallWatch *watch, uint32_t sp)
{
    for (size_t i = watch->inner_count; i--;)
        if (watch->inner[i].sp == sp)
            watch->inner[i] = watch->inner[--watch->inner_count];
}

/* An entry with the call's own sp and lr is a loop, a cycle of tail calls, or a call after a
 * longjmp. */
static CallState enter_again(CallWatch *watch, const Registers *registers)
{
    CallFrame call = frame_of(registers);
    watch->inner_entries++;
    if (call.sp == watch->call.sp && call.return_address == watch->call.return_address) {
        watch->is_doubtful |= !loops_to_entry(watch->image, registers->value[CPU_PC]);
        return CALL_GOES_ON;
    }
    /* A handler's call ends before this one does. */
    if (registers_in_handler(registers))
        return CALL_GOES_ON;
    if (call.sp == watch->call.sp)
        return CALL_WAS_LEFT;
    end_inner_call(watch, call.sp);
    watch->inner[watch->inner_count++] = call;
    return CALL_GOES_ON;
}

static CallState serve_function(CallWatch *watch, const Registers *registers)
{
    CallState state = CALL_GOES_ON;
    if (returns_here(watch->call, registers)) {
        watch->has_missed_call |= watch->inner_count > 0;
        return CALL_HAS_RETURNED;
    }
    if (entries_contain(watch->entries, registers->value[CPU_PC]))
        state = enter_again(watch, registers);
    else
        end_inner_call(watch, registers->value[CPU_SP]);
    choose_stops(watch);
    return state;
}

bool call_watch_serve(CallWatch *watch, EntryBreakpoint *breakpoint, Registers *registers,
                      CallState *state, GError **error)
{
    bool has_returned = false;
    if (!watch->handler.exception) {
        *state = serve_function(watch, registers);
        return true;
    }
    /* The handler may share its code with others. */
    if ((registers->value[CPU_XPSR] & XPSR_EXCEPTION_MASK) == watch->handler.exception &&
        !handler_follow(&watch->handler, breakpoint, registers, &watch->stops, &has_returned,
                        error))
        return false;
    *state = has_returned ? CALL_HAS_RETURNED : CALL_GOES_ON;
    return true;
}

bool call_watch_begin(CallWatch *watch, EntryBreakpoint *breakpoint, Registers *registers,
                      CallState *state, GError **error)
{
    const uint32_t *value = registers->value;
    bool in_handler = registers_in_handler(registers);
    bool is_on_psp = registers_has(registers, CPU_PSP) && value[CPU_PSP] == value[CPU_SP];
    bool ends_handler = in_handler && is_exc_return(value[CPU_LR]);
    *watch = (CallWatch){
        watch->image,
        watch->entries,
        watch->has_kernel,
        .stops.name = watch->entries->name,
        .has_missed_call = watch->has_missed_call,
        .handler = { watch->image, watch->entries,
                     ends_handler ? value[CPU_XPSR] & XPSR_EXCEPTION_MASK : 0, value[CPU_SP] },
        .call = frame_of(registers),
        .may_switch_tasks = !in_handler && (watch->has_kernel || is_on_psp),
        .watches_entries = !in_handler,
    };
    if (ends_handler)
        return call_watch_serve(watch, breakpoint, registers, state, error);
    *state = CALL_GOES_ON;
    choose_stops(watch);
    return true;
}
