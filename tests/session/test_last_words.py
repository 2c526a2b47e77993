"""A crash report says what the firmware had to say, and nothing that it did not."""

import json
import re

import pytest
from harness.board import on_board
from harness.firmware import build, build_for_qemu
from harness.paths import FIRMWARE
from harness.remote import on_qemu
from harness.run import fpprof

SOURCE = FIRMWARE / "asserts.c"


def line_of(text):
    return next(i + 1 for i, line in enumerate(SOURCE.read_text().splitlines()) if text in line)


def panic(kind, message=None, file=None, line=None):
    return {"kind": kind, "message": message, "file": file, "line": line}


TRUTH = {
    1: panic("assertion", "kind != 1", str(SOURCE), line_of("kind != 1")),
    2: panic("assertion", 'kind != 2 && "second"', str(SOURCE), line_of("kind != 2")),
    3: panic("panic", "out of memory"),
    4: panic("panic", "radio\ufffd[2J: -4% at 00000400, %u"),
    5: panic("panic", "took %lld or %d"),
    6: panic("assertion", file="hal.c", line=60),
    7: panic("assertion", file="hal.c", line=70),
}


def firmware(kind, **options):
    return build_for_qemu("asserts.c", "mps2-an386", link_flags=[f"-Wl,--defsym=KIND={kind}"],
                          **options)


def core_of(elf):
    result = on_qemu("backtrace", elf, "--after", "20ms", "--format", "json")
    return json.loads(result.stdout)["cores"][0]


@pytest.mark.parametrize("kind", [1, 3, 4, 5, 6])
def test_the_message_and_the_place_are_found(kind):
    assert core_of(firmware(kind))["panic"] == TRUTH[kind]


@pytest.mark.parametrize(
    "options",
    [
        {"opt": "-Os"},
        pytest.param({"opt": "-O0"}, marks=pytest.mark.long),
        pytest.param({"opt": "-Os", "cpu": "m0"}, marks=pytest.mark.long),
        pytest.param({"opt": "-Os", "flags": ["-flto"]}, marks=pytest.mark.long),
        pytest.param({"flags": ["-mlong-calls"]}, marks=pytest.mark.long),
        pytest.param({"opt": "-O2", "compiler": "clang"}, marks=pytest.mark.long),
        pytest.param({"opt": "-Oz", "compiler": "clang"}, marks=pytest.mark.long),
    ],
    ids=str,
)
def test_failures_that_share_a_call_are_told_apart(options):
    for kind in (1, 2, 7):
        assert core_of(firmware(kind, **options))["panic"] == TRUTH[kind]


def test_working_firmware_has_no_last_words():
    core = core_of(firmware(0))
    assert core["panic"] is None and core["log"] == []


def test_a_run_and_a_dump_give_the_same_message(tmp_path):
    elf = build("asserts.c", link_flags=["-Wl,--defsym=KIND=4"])
    caption = f"\nPanic: {TRUTH[4]['message']}\n"
    stderr = on_board(elf, "sample", "--duration", "inf", status=3).stderr
    assert "has crashed: it has panicked" in stderr and caption in stderr
    on_board(elf, "backtrace", "--save-dump", tmp_path / "core")
    assert caption in fpprof("backtrace", "--elf", elf, "--dump", tmp_path / "core").stdout


@pytest.mark.parametrize("kind, letters, is_full", [(8, "cdef", False), (9, "abc", True)])
def test_a_crash_comes_with_the_end_of_the_log(kind, letters, is_full):
    stderr = on_qemu("sample", firmware(kind), "--samples", 20, status=3).stderr
    assert re.findall("^RTT: (.*)", stderr, re.MULTILINE) == [f"step {x}" for x in letters]
    assert ("later lines may be missing" in stderr) == is_full and "Panic" not in stderr
