"""A Rust panic is called one, and comes with its place and message."""

import json

import pytest
from harness import rust
from harness.paths import FIRMWARE
from harness.run import fpprof

SOURCE = FIRMWARE / "rust/panics.rs"
QEMU = ["--qemu", "netduinoplus2"]

# As core words them, with {} for what only the firmware's own code can format.
MESSAGES = {
    1: "the sensor is gone",
    2: "index out of bounds: the len is 3 but the index is 7",
    3: "called `Option::unwrap()` on a `None` value",
    4: "no reply",
    5: "{} of {} at -40° 9",
    6: "attempt to divide by zero",
}


def firmware(kind, handler, *flags, cpu="m4f"):
    flags = [*flags, "--cfg=own_panic_handler", f'--cfg=handler="{handler}"']
    return rust.build(cpu, [*flags, f"-Clink-arg=--defsym=KIND={kind}"], program="panics.rs")


def panic_of(elf):
    result = fpprof("backtrace", *QEMU, "--elf", elf, "--after", "20ms", "--format", "json")
    return json.loads(result.stdout)["cores"][0]["panic"]


def true_panic(kind):
    lines = SOURCE.read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(lines) if text.strip().startswith(f"{kind} =>"))
    return {"kind": "panic", "message": MESSAGES[kind], "file": str(SOURCE), "line": line}


@pytest.mark.parametrize("kind", MESSAGES)
@pytest.mark.parametrize(
    "handler, flags",
    [("halt", ["-O"]), ("fault", ["-Copt-level=s", "-Clto=fat"]), ("print", ["-Copt-level=0"])],
)
def test_the_place_and_the_message_are_found(kind, handler, flags):
    assert panic_of(firmware(kind, handler, *flags)) == true_panic(kind)


def test_a_message_that_was_optimised_away_is_not_made_up():
    found = panic_of(firmware(2, "halt", "-Copt-level=s", "-Clto=fat"))
    assert found == {"kind": "panic", "message": None, "file": None, "line": None}


@pytest.mark.parametrize("handler", ["halt", "fault"])
def test_a_run_ends_with_the_panic_also_if_its_handler_faults(handler):
    elf = firmware(1, handler, "-O")
    stderr = fpprof("sample", *QEMU, "--elf", elf, "--samples", 20, status=3).stderr
    assert "it has panicked" in stderr
    assert f"\nPanic at {SOURCE}:{true_panic(1)['line']}: the sensor is gone\n" in stderr
