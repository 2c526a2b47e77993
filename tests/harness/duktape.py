"""Duktape, running a script: the deep stacks of an interpreter. Needs `tools/install-deps real`."""

from pathlib import Path

from .firmware import Layout, build
from .paths import ROOT

DUKTAPE = Path("/usr/share/duktape")
LARGE_RAM = Layout(ram_size=512 * 1024)


def duktape(cpu: str) -> Path:
    sources = [ROOT / "tools" / "real" / "firmware" / "duktape.c", DUKTAPE / "duktape.c"]
    return build(sources, cpu=cpu, opt="-Os", flags=[f"-I{DUKTAPE}"], layout=LARGE_RAM)
