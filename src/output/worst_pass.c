#include "output/worst_pass.h"

const char *worst_pass_advice(const Run *run)
{
    CostBounds bounds = run_worst_pass(run);
    if (bounds.low == bounds.high)
        return NULL;
    if (!run->from)
        return "A run has no passes. Record it with --call, or with --from and --until.";
    if (!run->pass_costs)
        return "To time passes, use a core with a cycle counter, or --qemu.";
    if (!run->all_passes_timed)
        return "A pass was left out or cut off, or a call was inlined or overlapped another "
               "task's. On a board, record with --passes and --rate.";
    if (run->unit == UNIT_INSTRUCTIONS)
        return "Samples cannot tell how much of that pass was the function's own work. Record with "
               "--mode count.";
    return "Sampling or a longjmp may have added to that pass. --mode pc adds nothing.";
}
