"""How many instructions a second `--mode count` takes, and in how much memory."""

import json
import sys
import tempfile
import time
from pathlib import Path

from harness import rtos
from harness.paths import FPPROF
from harness.remote import MACHINE, qemu_firmware
from harness.run import run

GOAL_RATE = 50e6
SHORT, LONG = "3s", "30s"
MAX_GROWTH = 1.1
BUSY_TASKS = ("PERIOD_TICKS=5", "TICK_CYCLES=25000")


def measure(elf: Path, duration: str) -> tuple[float, float, float]:
    """Instructions for each second of waiting and of the processor, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        stats, usage = Path(folder, "stats"), Path(folder, "usage")
        command = [FPPROF, "sample", "--mode", "count", "--qemu", MACHINE, "--elf", elf]
        command += ["--duration", duration, "--stats", stats]
        start = time.monotonic()
        run(["time", "-o", usage, "-f", "%U %S %M", *command])
        seconds = time.monotonic() - start
        user, system, kilobytes = map(float, usage.read_text().split())
        instructions = json.loads(stats.read_text())["samples"]
    return instructions / seconds, instructions / (user + system), kilobytes / 1000


def main() -> int:
    workloads = {
        "Tight loops, with SysTick": qemu_firmware("passes.c", "TICK_CYCLES=25000"),
        "newlib, recursion and callbacks": qemu_firmware("varied.c"),
        "Five tasks, and a 1 kHz tick": rtos.build("rtos/shares.c", MACHINE, *BUSY_TASKS),
    }
    print("| Workload | Million a second | A processor second | MB | A tenth as long |")
    print("|---|--:|--:|--:|--:|")
    meets_goals = True
    for name, elf in workloads.items():
        rate, own_rate, memory = measure(elf, LONG)
        least = measure(elf, SHORT)[2]
        print(f"| {name} | {rate / 1e6:.0f} | {own_rate / 1e6:.0f} | {memory:.0f} | {least:.0f} |")
        meets_goals &= rate >= GOAL_RATE and memory <= MAX_GROWTH * least
    return 0 if meets_goals else 1


if __name__ == "__main__":
    sys.exit(main())
