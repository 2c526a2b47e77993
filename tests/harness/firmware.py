"""Cross-compiles firmware, once for each combination of sources and options."""

import fcntl
import functools
import hashlib
import subprocess
from pathlib import Path
from typing import Iterable, NamedTuple, Optional, Sequence, Union

from .paths import BUILD, FIRMWARE, STUB

Source = Union[str, Path]

CPUS = {
    "m0": ["-mcpu=cortex-m0", "-mfloat-abi=soft"],
    "m0plus": ["-mcpu=cortex-m0plus", "-mfloat-abi=soft"],
    "m3": ["-mcpu=cortex-m3", "-mfloat-abi=soft"],
    "m4": ["-mcpu=cortex-m4", "-mfloat-abi=soft"],
    "m4f": ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
    "m7": ["-mcpu=cortex-m7", "-mfloat-abi=hard", "-mfpu=fpv5-d16"],
    "m23": ["-mcpu=cortex-m23", "-mfloat-abi=soft"],
    "m33": ["-mcpu=cortex-m33", "-mfloat-abi=hard", "-mfpu=fpv5-sp-d16"],
    "m55": ["-mcpu=cortex-m55", "-mfloat-abi=hard"],
}


class Layout(NamedTuple):
    """Where firmware.ld puts things. The stack is the top quarter of RAM unless sized."""

    flash: int = 0x08000000
    ram: int = 0x20000000
    ram_size: int = 128 * 1024
    stack_size: Optional[int] = None


# For each of QEMU's machines, the `cpu` and the `layout` to build with.
QEMU_MACHINES = {
    "microbit": ("m0", Layout(flash=0, ram_size=16 * 1024)),
    "mps2-an385": ("m3", Layout(flash=0)),
    "mps2-an386": ("m4f", Layout(flash=0)),
    "mps2-an500": ("m7", Layout(flash=0)),
    "mps2-an505": ("m33", Layout(flash=0x10000000, ram=0x38000000)),
    "mps3-an547": ("m55", Layout(flash=0)),
}


def build(
    sources: Union[Source, Iterable[Source]],
    compiler: str = "gcc",
    cpu: str = "m4f",
    opt: str = "-O2",
    flags: Sequence[str] = (),
    *,
    debug: bool = True,
    layout: Layout = Layout(),
    junk_r7: bool = False,
    runtime: bool = True,
    script: Source = "firmware.ld",
    link_flags: Sequence[str] = (),
) -> Path:
    """Returns an ELF of C, C++ and assembly `sources`, linked with newlib and libgcc.

    Relative paths start in tests/firmware. `runtime` adds the vector table, newlib's glue and
    start-up code, which zeroes r7 unless `junk_r7`. `flags` go to the compiler and the linker.
    The file is shared with other tests, so change only a copy.
    """
    names = [sources] if isinstance(sources, (str, Path)) else list(sources)
    if runtime:
        names += ["vectors.c", "newlib_glue.c", "junk_startup.c" if junk_r7 else STUB / "startup.c"]
    paths = [FIRMWARE / name for name in names]
    options = [opt, *(["-g"] if debug else []), "-ffunction-sections", "-fdata-sections", *flags]
    objects = [compile_object(path, compiler, cpu, options) for path in paths]

    command = [*_linker(compiler, cpu), opt, *flags, "-Wl,--gc-sections", *_layout_flags(layout)]
    command += ["-T", str(FIRMWARE / script), *map(str, objects), *link_flags]
    libraries = ["-lstdc++"] if any(_is_cxx(path) for path in paths) else []
    command += ["-Wl,--start-group", *libraries, "-lm", "-lc", "-lgcc", "-Wl,--end-group"]
    return cached(f"{paths[0].stem}.elf", command, [FIRMWARE / script])


def build_for_qemu(sources: Union[Source, Iterable[Source]], machine: str, **options) -> Path:
    """As `build`, with the processor and the memory of one of QEMU_MACHINES."""
    cpu, layout = QEMU_MACHINES[machine]
    return build(sources, **{"cpu": cpu, "layout": layout, **options})


def source_file(text: str, name: str = "main.c") -> Path:
    """Stores source code that a test holds as a string, for `build`."""
    path = BUILD / "firmware" / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    with _lock(path):
        if not path.exists():
            path.write_text(text)
    return path


def symbols(elf: Path) -> dict[str, int]:
    """The address of each defined symbol, without the Thumb bit."""
    rows = (line.split() for line in _run(["arm-none-eabi-nm", str(elf)]).splitlines())
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3}


def _is_cxx(path: Path) -> bool:
    return path.suffix in (".cc", ".cpp")


def compile_object(path: Path, compiler: str, cpu: str, options: list[str]) -> Path:
    if path.suffix in (".o", ".a"):
        return _cached_copy(path)
    command = _driver(compiler, cpu)
    if compiler == "clang":
        command += _library_includes(cpu, "c++" if _is_cxx(path) else "c")
    command += [*options, f"-I{FIRMWARE}", f"-I{STUB}", "-c", str(path)]
    return cached(f"{path.stem}.o", command, [path, *_included_files(*command)])


@functools.cache
def _included_files(*command: str) -> list[Path]:
    return [Path(name) for name in _run([*command, "-MM"]).replace("\\\n", " ").split()[1:]]


def _cached_copy(path: Path) -> Path:
    """Gives a prebuilt object a name that changes with its content."""
    return cached(path.name, ["sh", "-c", 'cp "$0" "$2"', str(path)], [path])


def _driver(compiler: str, cpu: str) -> list[str]:
    programs = {
        "gcc": ["arm-none-eabi-gcc"],
        "clang": ["clang", "--target=arm-none-eabi", "-fshort-enums"],
    }
    return [*programs[compiler], "-mthumb", *CPUS[cpu]]


def _linker(compiler: str, cpu: str) -> list[str]:
    command = [*_driver(compiler, cpu), "-nostdlib"]
    if compiler == "clang":
        command += ["-fuse-ld=lld", "-Wl,--target2=rel", *_library_directories(cpu)]
    return command


def _layout_flags(layout: Layout) -> list[str]:
    names = ("FLASH_ORIGIN", "RAM_ORIGIN", "RAM_SIZE", "STACK_SIZE")
    given = [(name, value) for name, value in zip(names, layout) if value is not None]
    return [f"-Wl,--defsym={name}={value:#x}" for name, value in given]


@functools.cache
def _library_includes(cpu: str, language: str) -> list[str]:
    """Clang borrows the headers of newlib and libstdc++ from GCC, but not GCC's own."""
    command = [*_driver("gcc", cpu), "-x", language, "-E", "-v", "/dev/null"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    folders = log.split("<...> search starts here:")[1].split("End of search")[0].split()
    own = _run(["arm-none-eabi-gcc", "-print-file-name=include"]).strip()
    return [f"-isystem{folder}" for folder in folders if not folder.startswith(own)]


@functools.cache
def _library_directories(cpu: str) -> list[str]:
    queries = [f"-print-file-name={name}" for name in ("libc.a", "libgcc.a", "libstdc++.a")]
    return [f"-L{Path(_run([*_driver('gcc', cpu), query])).parent}" for query in queries]


def cached(name: str, command: list[str], inputs: list[Path]) -> Path:
    """The file that `command` writes when given -o. It runs again only if an input changes."""
    digest = hashlib.sha256(repr(command).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    output = BUILD / "firmware" / digest.hexdigest()[:16] / name
    with _lock(output):
        if not output.exists():
            unfinished = output.with_name(f"unfinished-{name}")
            _run([*command, "-o", str(unfinished)])
            unfinished.rename(output)
    return output


def _lock(path: Path):
    """Keeps parallel tests out of the file's folder until the result is closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = open(path.with_name("lock"), "w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def _run(command: list[str]) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)}\n{result.stderr}")
    return result.stdout
