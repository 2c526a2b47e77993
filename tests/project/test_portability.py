"""Outside src/os, the source asks nothing of the host that ISO C and its libraries lack."""

import re
import subprocess

from harness.paths import BUILD, ROOT

ISO_HEADERS = """assert ctype errno float inttypes limits locale math setjmp stdalign stdarg stdbool
    stddef stdint stdio stdlib string time""".split()
LIBRARY_HEADER = r"glib|glib/gstdio|jansson|zlib|libusb|libelf|gelf|libiberty/\w+|.*dwarf"
# Beyond ISO C, but macOS and Windows both have them.
COMMON_CALLS = {"fileno", "strnlen"}

PORTABLE = [
    path
    for path in [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("include/**/*.h")]
    if not path.is_relative_to(ROOT / "src" / "os")
]


def words_from(*command, **options):
    output = subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout
    return set(re.findall(r"\w+", output))


def host_calls(source, foreign):
    """It must be in the text too, since portable macros such as g_open() expand to host calls."""
    built = BUILD / "checked" / source.relative_to(ROOT).with_suffix(".o")
    written = re.findall(r"(?<![.>])\b(\w+)\(", source.read_text())
    suspects = foreign.intersection(written)
    return suspects and suspects & words_from("nm", "--undefined-only", built)


def test_only_portable_headers_are_included():
    allowed = "|".join([*ISO_HEADERS, LIBRARY_HEADER])
    assert not [
        f"{path.relative_to(ROOT)}: {header}.h"
        for path in PORTABLE
        for header in re.findall(r"#\s*include <(.*)\.h>", path.read_text())
        if not re.fullmatch(allowed, header)
    ]


def test_only_portable_functions_of_the_c_library_are_called():
    includes = "".join(f"#include <{header}.h>\n" for header in ISO_HEADERS)
    iso = words_from("cc", "-std=c11", "-E", "-P", "-", input=includes)
    libraries = [
        subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libc.so.6", "libm.so.6")
    ]
    foreign = words_from("nm", "--dynamic", "--defined-only", *libraries) - iso - COMMON_CALLS
    assert "fork" in host_calls(ROOT / "src" / "os" / "worker.c", foreign)
    assert not [
        f"{path.relative_to(ROOT)}: {name}()"
        for path in PORTABLE
        if path.suffix == ".c"
        for name in host_calls(path, foreign)
    ]
