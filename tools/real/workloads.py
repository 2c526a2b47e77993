"""Builds programs on other people's libraries, as their users would."""

import functools
import subprocess
from pathlib import Path
from typing import Callable, NamedTuple

from harness.duktape import LARGE_RAM, duktape
from harness.firmware import CPUS, build, cached
from harness.frame_sizes import usage_flags, usage_folder
from harness.paths import BUILD

SOURCES = Path(__file__).resolve().parent / "firmware"
PICO_SDK = BUILD / "real" / "node_modules" / "@xpack-3rd-party" / "raspberrypi-pico-sdk"


class Workload(NamedTuple):
    name: str
    chip: str
    cpu: str
    build: Callable[[], Path]
    core: int = 0

    def has_rom(self) -> bool:
        return self.chip.startswith("rp")

    def usage_folder(self) -> Path:
        return BUILD / "real" / self.chip if self.has_rom() else usage_folder(self.name)


@functools.cache
def pico(chip: str) -> Path:
    folder = BUILD / "real" / chip
    settings = [f"-DPICO_SDK_PATH={PICO_SDK}", f"-DPICO_PLATFORM={chip}", "-DPICO_NO_PICOTOOL=1"]
    for command in (["-S", str(SOURCES), "-B", str(folder), *settings], ["--build", str(folder)]):
        result = subprocess.run(["cmake", *command], capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(result.stdout + result.stderr)
    return folder / "pico.elf"


def nlohmann_json(cpu: str) -> Path:
    # The host's headers come last, so that they give only what newlib lacks.
    flags = ["-idirafter", "/usr/include", "-Wno-psabi", *usage_flags(f"nlohmann-json {cpu}")]
    return build(SOURCES / "json.cpp", cpu=cpu, flags=flags, layout=LARGE_RAM)


def picolibc(cpu: str) -> Path:
    source = SOURCES / "picolibc.c"
    memory = "--defsym=__flash=0x08000000,--defsym=__flash_size=1M,--defsym=__ram_size=64K"
    command = ["arm-none-eabi-gcc", "--specs=picolibc.specs", "-mthumb", *CPUS[cpu], "-O2", "-g"]
    command += [f"-Wl,{memory}", "-Tpicolibc.ld", str(source), "-lm"]
    command += usage_flags(f"picolibc {cpu}")
    return cached("picolibc.elf", command, [source])


WORKLOADS = [
    *(
        Workload(f"pico-sdk {chip} core {core}", chip, cpu, functools.partial(pico, chip), core)
        for chip, cpu in (("rp2040", "m0plus"), ("rp2350", "m33"))
        for core in (0, 1)
    ),
    *(
        Workload(f"{name} {cpu}", "generic", cpu, functools.partial(make, cpu))
        for name, make, cpu in (
            ("duktape", duktape, "m4f"),
            ("picolibc", picolibc, "m0plus"),
            ("picolibc", picolibc, "m33"),
            ("nlohmann-json", nlohmann_json, "m4f"),
        )
    ),
]
