/* CMSIS-DAP firmwares differ in all but plain reads and writes, and some hang on a request that
 * others obey. So each further feature is tried on DPIDR before it is used, the safest trial first.
 */
#pragma once

#include "probe/cmsis_dap/transfers.h"

/* With `dpidr` known and SELECT 0: fills in what `transfers` may rely on, and takes away the
 * probe's clock unless it really stamps writes. Fails only if USB does. */
bool dap_trial_run(Transfers *transfers, GError **error);
