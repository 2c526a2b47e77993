"""The virtual board's chips and probes, and what firmware and OpenOCD need to know of each."""

from pathlib import Path
from typing import Any, NamedTuple

from .board import openocd_target
from .firmware import Layout, build


class Chip(NamedTuple):
    cpu: str
    flash: int
    cores: int
    openocd: list[str]


def _stock(name: str, *settings: str) -> list[str]:
    return [*settings, f"source [find target/{name}.cfg]"]


# OpenOCD 0.12 has no file for these chips, and must be told to make Secure accesses.
def _secure(*ports: int, dap: str = "") -> list[str]:
    selects = [f"chip.dap apsel {port:#x}; chip.dap apcsw 0 0x40000000" for port in ports]
    return [*openocd_target(*ports, dap=dap), *selects]


CHIPS = {
    "generic": Chip("m4f", 0x08000000, 1, openocd_target(0)),
    "unlisted": Chip("m33", 0x08000000, 1, _secure(2)),
    "rp2040": Chip("m0plus", 0x10000000, 2, _stock("rp2040")),
    "rp2350": Chip("m33", 0x10000000, 2, _secure(0x2000, 0x4000, dap="-adiv6")),
    "stm32f4": Chip("m4f", 0x08000000, 1, _stock("stm32f4x")),
    "stm32g0": Chip("m0plus", 0x08000000, 1, _stock("stm32g0x")),
    "stm32h5": Chip("m33", 0x08000000, 1, _secure(1)),
    "stm32h7": Chip("m4f", 0x08000000, 2, _stock("stm32h7x", "set DUAL_CORE 1")),
    "stm32mp1": Chip("m4f", 0x10000000, 1, openocd_target(2)),
    "nrf52": Chip("m4f", 0, 1, _stock("nrf52")),
    "nrf53": Chip("m33", 0, 2, _secure(0, 1)),
}

PROBES = [
    "debugprobe",
    "debugprobe-2.2",
    "debugprobe-1.0",
    "mcu-link",
    "daplink",
    "daplink-false-size",
    "daplink-hid",
    "daplink-hid-control",
    "edbg",
    "nedbg",
    "free-dap",
    "dap-rs",
    "kitprog3",
    "orbtrace",
    "wch-link",
]


def build_for_chip(sources: Any, chip: str, **options: Any) -> Path:
    return build(sources, cpu=CHIPS[chip].cpu, layout=Layout(flash=CHIPS[chip].flash), **options)
