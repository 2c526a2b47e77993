#include "cli/frame_records.h"

#include "cli/command.h"
#include "unwind/analysis/audit.h"

void frame_records_warn(const Image *image)
{
    g_autoptr(Audit) audit = audit_new(image);
    FrameRecordCounts records = audit_records(audit);
    if (records.is_built_for_walk)
        return;
    if (records.is_by_gcc_alone)
        command_warn("GCC makes no frame records in Thumb code, even with -fno-omit-frame-pointer, "
                     "so --unwind fp will miss callers\n"
                     "hint: leave out --unwind; the default needs no frame pointers");
    else
        command_warn("this firmware's functions make no frame records, so --unwind fp will miss "
                     "callers\n"
                     "hint: leave out --unwind, or compile with Clang and -fno-omit-frame-pointer");
}
