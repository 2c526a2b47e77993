"""How long 3,000 samples take on QEMU, and how they split over three loops of equal length."""

import sys
import time

from harness.paths import FPPROF
from harness.remote import MACHINE, qemu_firmware
from harness.run import parse_folded, run, share

SAMPLES = 3000
GOAL_SECONDS = 20
LOOPS = ("integers", "floats", "device_reads")
# Four standard errors of a share of one third.
TOLERANCE = 4 * (2 / 9 / SAMPLES) ** 0.5


def main() -> int:
    command = [FPPROF, "sample", "--qemu", MACHINE, "--elf", qemu_firmware("thirds.c")]
    start = time.monotonic()
    stacks = parse_folded(run([*command, "--samples", SAMPLES]).stdout)
    seconds = time.monotonic() - start
    shares = {loop: share(stacks, loop) for loop in LOOPS}
    print(f"{sum(stacks.values()):,} samples in {seconds:.1f} s (the goal is {GOAL_SECONDS} s)")
    print(", ".join(f"{loop} {part:.1%}" for loop, part in shares.items()))
    is_even = all(abs(part - 1 / 3) < TOLERANCE for part in shares.values())
    return 0 if stacks.total() == SAMPLES and is_even and seconds < GOAL_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
