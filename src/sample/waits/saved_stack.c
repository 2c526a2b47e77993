#include "sample/waits/saved_stack.h"

#include "target/memory.h"

bool saved_stack_walk(const Rtos *rtos, Target *target, const Unwinder *unwinder, const Task *task,
                      Stack *stack, GError **error)
{
    TaskContext context;
    if (!rtos_read_context(rtos, target, task, &context, error))
        return false;
    g_autofree Snapshot *snapshot = g_new(Snapshot, 1);
    snapshot_clear(snapshot);
    snapshot->registers = context.registers;
    for (;;) {
        unwinder_walk(unwinder, snapshot, stack);
        /* A stack that changes meanwhile may lead anywhere, and a read can change a device. */
        if (stack->end != END_NEEDS_WORD || is_device_address(stack->missing))
            return true;
        uint32_t word;
        bool readable;
        if (!target_read_word(target, stack->missing, &word, &readable, error))
            return false;
        uint32_t *place = readable ? snapshot_add(snapshot, (Span){ stack->missing, 1 }) : NULL;
        if (!place)
            return true;
        *place = word;
    }
}
