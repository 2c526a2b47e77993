"""How many instructions a second `--mode count` takes, and in how much memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import rtos
from harness.paths import FPPROF
from harness.remote import MACHINE, qemu_firmware
from harness.run import run

GOAL_RATE = 50e6
SHORT, LONG = 3, 30
VIRTUAL_RATE = 1e9 / 128
MAX_GROWTH = 1.1
BUSY_TASKS = ("PERIOD_TICKS=5", "TICK_CYCLES=25000")
SYSTEM_CALLS = "Two tasks behind an MPU, that only make system calls"


def measure(elf: Path, machine: str, duration: int) -> tuple[float, float, float]:
    """Instructions for each second of waiting and of the processor, and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        stats, usage = Path(folder, "stats"), Path(folder, "usage")
        command = [FPPROF, "sample", "--mode", "count", "--qemu", machine, "--elf", elf]
        command += ["--duration", f"{duration}s", "--stats", stats]
        start = time.monotonic()
        run(["time", "-o", usage, "-f", "%U %S %M", *command])
        seconds = time.monotonic() - start
        user, system, kilobytes = map(float, usage.read_text().split())
        instructions = json.loads(stats.read_text())["samples"]
    return instructions / seconds, instructions / (user + system), kilobytes / 1000


def measure_qemu_alone(elf: Path, machine: str) -> float:
    """Instructions for each second of the processor, with no plugin and no fpprof."""
    command = ["qemu-system-arm", "-machine", machine, "-kernel", str(elf), "-qmp", "stdio"]
    command += ["-display", "none", "-nic", "none", "-icount", "shift=7,sleep=off"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as qemu:

        def ask(request: str) -> Any:
            assert qemu.stdin and qemu.stdout
            print(json.dumps({"execute": request}), file=qemu.stdin, flush=True)
            return next(line["return"] for line in map(json.loads, qemu.stdout) if "return" in line)

        ask("qmp_capabilities")
        while (instructions := int(ask("query-replay")["icount"])) < LONG * VIRTUAL_RATE:
            time.sleep(0.2)
        qemu.kill()
        usage = os.wait4(qemu.pid, 0)[2]
    return instructions / float(usage.ru_utime + usage.ru_stime)


def main() -> int:
    workloads = {
        "Tight loops, with SysTick": qemu_firmware("passes.c", "TICK_CYCLES=25000"),
        "newlib, recursion and callbacks": qemu_firmware("varied.c"),
        "Five tasks, and a 1 kHz tick": rtos.build("rtos/shares.c", MACHINE, *BUSY_TASKS),
        SYSTEM_CALLS: rtos.build_system_calls("TICK_CYCLES=20000"),
    }
    print("| Workload | Million a second | Processor second | QEMU alone | MB | A tenth as long |")
    print("|---|--:|--:|--:|--:|--:|")
    meets_goals = True
    for name, elf in workloads.items():
        machine = rtos.MPU_MACHINE if name == SYSTEM_CALLS else MACHINE
        rate, own_rate, memory = measure(elf, machine, LONG)
        least = measure(elf, machine, SHORT)[2]
        alone = measure_qemu_alone(elf, machine)
        figures = (rate / 1e6, own_rate / 1e6, alone / 1e6, memory, least)
        print(f"| {name} |", *(f"{figure:.0f} |" for figure in figures))
        meets_goals &= rate >= GOAL_RATE and memory <= MAX_GROWTH * least
    return 0 if meets_goals else 1


if __name__ == "__main__":
    sys.exit(main())
