"""Files that are not firmware get a clear error. Damaged ones get that or a result."""

import gzip
import json
import os
import random
import struct

import pytest
from harness.firmware import build, source_file
from harness.image import DESCRIBE, describe, functions, objcopy, sections
from harness.run import run


def firmware(compiler="gcc"):
    return build(["image/inlines.c", "image/checksum.c"], compiler)


def cross_compile(path, *flags):
    source = source_file("void _start(void) { for (;;); }")
    run(["clang", "-fuse-ld=lld", "-nostdlib", *flags, source, "-o", path])


def make_huge(path):
    path.write_bytes(firmware().read_bytes())
    os.truncate(path, (1 << 30) + 1)


def cut(length):
    return lambda path: path.write_bytes(firmware().read_bytes()[:length])


def converted(*options):
    return lambda path: objcopy(firmware(), path, *options)


def compiled(*flags):
    return lambda path: cross_compile(path, *flags)


# By file name: how to make the file, and what the message must say.
BAD_FILES = {
    "missing.elf": (lambda path: None, "No such file"),
    "folder": (os.mkdir, "a directory"),
    "pipe": (os.mkfifo, "not a regular file"),
    "empty.elf": (cut(0), "is empty"),
    "header.elf": (cut(30), "cut short"),
    "half.elf": (cut(5000), "cut short"),
    "nearly.elf": (cut(-1), "cut short"),
    "huge.elf": (make_huge, "limit of 1024 MiB"),
    "stripped.elf": (converted("--strip-all"), "is stripped"),
    "debug.elf": (converted("--only-keep-debug"), "no code"),
    "app.bin": (converted("-Obinary"), "raw binary"),
    "app.hex": (converted("-Oihex"), "Intel HEX"),
    "app.srec": (converted("-Osrec"), "S-record"),
    "app.uf2": (lambda path: path.write_bytes(b"UF2\nWQ]\x9e" + bytes(504)), "UF2"),
    "app.gz": (lambda path: path.write_bytes(gzip.compress(firmware().read_bytes())), "gzip"),
    "app.map": (lambda path: path.write_text("Memory Configuration\n"), "not an ELF"),
    "app.o": (compiled("--target=thumbv7m-none-eabi", "-c"), "not yet linked"),
    "x86.elf": (compiled("--target=x86_64-linux-gnu"), "x86"),
    "a64.elf": (compiled("--target=aarch64-linux-gnu"), "64-bit Arm"),
    "a32.elf": (compiled("--target=armv7a-none-eabi"), "Arm-state"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_file_that_is_not_firmware_is_refused_with_a_cause_and_a_hint(name, tmp_path):
    make, cause = BAD_FILES[name]
    make(tmp_path / name)
    message = run([DESCRIBE, tmp_path / name], status=2).stderr
    assert cause in message.replace(str(tmp_path), "")
    assert name in message and "\nhint: " in message


def damage(content, where, chance):
    for _ in range(chance.choice([1, 3, 20])):
        at = chance.choice(where)
        patch = chance.choice([b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", chance.randbytes(1)])
        patch = patch[:where.stop - at]
        content[at:at + len(patch)] = patch


def damaged_copies(elf, regions, path, rounds):
    chance = random.Random(1)
    for where in regions * rounds:
        content = bytearray(elf.read_bytes())
        damage(content, where, chance)
        path.write_bytes(content)
        yield path


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damaged_headers_and_symbols_end_in_a_result_or_an_error(compiler, tmp_path):
    elf = firmware(compiler)
    (section_table,) = struct.unpack_from("<I", elf.read_bytes(), 32)
    stored = sections(elf)
    regions = [range(4, 150), range(section_table, elf.stat().st_size), stored[".text"][:128]]
    regions += [stored[name] for name in (".symtab", ".strtab", ".shstrtab", ".comment")]
    for path in damaged_copies(elf, regions, tmp_path / "damaged.elf", rounds=6):
        result = run([DESCRIBE, "--type=sink", path], status=None)
        if result.returncode == 0:
            assert json.loads(result.stdout)["segments"]
        else:
            assert result.returncode == 2 and "\nhint: " in result.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_damaged_debug_information_never_costs_the_functions(compiler, tmp_path):
    elf = firmware(compiler)
    regions = [at[:1500] for name, at in sections(elf).items() if name.startswith(".debug")]
    expected, warnings = functions(describe(elf)), []
    for path in damaged_copies(elf, regions, tmp_path / "damaged.elf", rounds=4):
        result = describe(path, source=True, types=["sink", "absent"])
        assert functions(result) == expected
        warnings += result["warnings"]
    assert warnings and all("cannot be read" in warning for warning in warnings)


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_the_file_may_be_overwritten_once_it_is_open(compression, tmp_path):
    elf = objcopy(firmware(), tmp_path / "app.elf", f"--compress-debug-sections={compression}")
    expected = describe(elf, source=True, types=["sink"])
    result = run([DESCRIBE, "--source", "--type=sink", f"--then=truncate -s0 {elf}", elf])
    assert elf.stat().st_size == 0
    assert json.loads(result.stdout) == expected
