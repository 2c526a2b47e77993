"""Cross-compiles Rust with a compiler that has the library's source but no Arm targets."""

import functools
import os
from pathlib import Path
from typing import Sequence

from .firmware import Source, cached
from .paths import FIRMWARE
from .run import run

# Debian's, even where rustup comes first in PATH.
RUSTC = os.environ.get("RUSTC", "/usr/bin/rustc")
CARGO = Path(RUSTC).with_name("cargo")

TARGETS = {
    "m0": "thumbv6m-none-eabi",
    "m4f": "thumbv7em-none-eabihf",
    "m33": "thumbv8m.main-none-eabihf",
}


def build(
    cpu: str = "m4f",
    flags: Sequence[str] = (),
    flash: int = 0x08000000,
    program: Source = "app.rs",
    crates: Sequence[str] = (),
) -> Path:
    """Returns an ELF of a program in tests/firmware/rust. `flags` are rustc's.

    `crates` are the libraries in that folder that the program uses.
    """
    folder = FIRMWARE / "rust"
    sources = sorted(folder.iterdir())
    rustc = [*_rustc(cpu), *flags, *library_flags(cpu)]
    command = [*rustc, *link_flags(flash), str(folder / program)]
    for crate in crates:
        library = [*rustc, "--crate-type=rlib", str(folder / f"{crate}.rs")]
        command.append(f"--extern={crate}={cached(f'lib{crate}.rlib', library, sources)}")
    return cached("app.elf", command, sources)


def library_flags(cpu: str) -> list[str]:
    return [f"-L{library.parent}" for library in _libraries(cpu)]


def link_flags(flash: int) -> list[str]:
    script = FIRMWARE / "rust/link.ld"
    return ["-Clinker=ld.lld", f"-Clink-arg=-T{script}",
            f"-Clink-arg=--defsym=FLASH_ORIGIN={flash:#x}"]


def _rustc(cpu: str) -> list[str]:
    return [RUSTC, "--edition=2024", f"--target={TARGETS[cpu]}", "-g"]


@functools.cache
def _libraries(cpu: str) -> list[Path]:
    """core and compiler_builtins, optimised as the released ones are."""
    sysroot = Path(run([RUSTC, "--print=sysroot"]).stdout.strip())
    source = sysroot / "lib/rustlib/src/rust/library"
    command = ["env", "RUSTC_BOOTSTRAP=1", *_rustc(cpu), "--crate-type=rlib", "-O"]
    command += ["--cap-lints=allow", "-Zforce-unstable-if-unmarked"]
    version = [source.parent.resolve() / "library/Cargo.lock"]
    core = [*command, "--crate-name=core", str(source / "core/src/lib.rs")]
    library = cached("libcore.rlib", core, version)

    builtins = [*command, "--crate-name=compiler_builtins", "-L", str(library.parent)]
    builtins += [f'--cfg=feature="{name}"' for name in ("compiler-builtins", "mem")]
    builtins += ["--cfg=thumb", *(["--cfg=thumb_1"] if cpu == "m0" else [])]
    builtins += [str(source / "compiler-builtins/compiler-builtins/src/lib.rs")]
    return [library, cached("libcompiler_builtins.rlib", builtins, version)]
