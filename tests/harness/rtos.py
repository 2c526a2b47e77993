"""Firmware on the test kernels, which share an interface and have real kernels' shapes."""

from pathlib import Path
from typing import Any, Optional

from . import firmware

KERNELS = {
    "freertos": ["rtos/kernel.c", "rtos/port.c", "rtos/heap.c"],
    "threadx": ["rtos/threadx.c", "rtos/threadx_switch.S", "rtos/heap.c"],
    "rtx": ["rtos/rtx.c", "rtos/rtx_switch.S", "rtos/heap.c"],
    "zephyr": ["rtos/zephyr.c", "rtos/heap.c"],
}
MPU_MACHINE = "mps2-an505"


def build(
    program: firmware.Source, machine: Optional[str] = None, *defines: str, **options: Any
) -> Path:
    """Builds for one of QEMU's machines or, with None, for the virtual board."""
    sources = [program, *KERNELS[options.pop("kernel", "freertos")], *options.pop("more", ())]
    options["flags"] = [*options.get("flags", ()), *(f"-D{define}" for define in defines)]
    if machine:
        return firmware.build_for_qemu(sources, machine, **options)
    return firmware.build(sources, **{"cpu": "m4", **options})


def build_system_calls(*defines: str) -> Path:
    """Two unprivileged tasks that make system calls without a pause, for MPU_MACHINE."""
    sources = ["rtos/protected.c", "rtos/kernel.c", "rtos/heap.c"]
    flags = ["-mgeneral-regs-only", *(f"-D{define}" for define in ("SYSTEM_CALLS", *defines))]
    return firmware.build_for_qemu(sources, MPU_MACHINE, flags=flags)
