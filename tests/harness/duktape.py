"""Duktape, running a script: the deep stacks of an interpreter. Needs `tools/install-deps real`."""

from pathlib import Path

from .firmware import Layout, build
from .frame_sizes import usage_flags
from .paths import ROOT

DUKTAPE = Path("/usr/share/duktape")
LARGE_RAM = Layout(ram_size=512 * 1024)


def duktape(cpu: str) -> Path:
    sources = [ROOT / "tools" / "real" / "firmware" / "duktape.c", DUKTAPE / "duktape.c"]
    flags = [f"-I{DUKTAPE}", *usage_flags(f"duktape {cpu}")]
    return build(sources, cpu=cpu, opt="-Os", flags=flags, layout=LARGE_RAM)
