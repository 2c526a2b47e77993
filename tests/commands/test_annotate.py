"""`annotate`, against the board's true pcs, the toolchain's own tools and loops of known length."""

import json
import os
import re
from collections import Counter

import pytest
from harness.board import on_board
from harness.counts import count
from harness.firmware import build, build_for_qemu, source_file
from harness.paths import ROOT
from harness.profiles import write_folded
from harness.remote import MACHINE
from harness.run import ENVIRONMENT, fpprof, run

SOURCE = r"""
volatile unsigned sink;
static inline __attribute__((always_inline)) void stir(unsigned by)
{
    sink = sink * 33 + by;
}
__attribute__((noipa)) void leaf(void)
{
    unsigned turns = 10;
    __asm__ volatile("1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
}
__attribute__((noipa)) void work(void)
{
    for (unsigned i = 0; i < 20; i++)
        stir(i);
    leaf();
    sink = 0;
}
__attribute__((noipa)) void never(void)
{
    sink = 1;
}
int main(int argc, char **argv)
{
    while (sink != 12345) {
        work();
        stir(7);
    }
    never();
}
"""
LINES = SOURCE.splitlines()


def line_of(text):
    return 1 + next(index for index, line in enumerate(LINES) if text in line)


def annotate(recording, elf, function, *options, **more):
    return fpprof("annotate", recording, function, "--elf", elf, *options, **more)


def listing(*arguments):
    return json.loads(annotate(*arguments, "--format", "json").stdout)


def weights(rows, key, column="self"):
    return {row[key]: row[column] for row in rows if row[column]}


def places(elf, address):
    """addr2line's line in each function that has the address, inlined or not."""
    words = run(["arm-none-eabi-addr2line", "-fie", elf, hex(address)]).stdout.splitlines()
    lines = [int(re.search(r":(\d+)", place)[1]) for place in words[1::2]]
    return dict(zip(words[::2], lines))


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """A recording, its firmware, and the true stack of each halt."""
    path, elf = tmp_path_factory.mktemp("annotate") / "run.fpprof", build(source_file(SOURCE))
    report = on_board(elf, "sample", "--samples", 150, "--rate", "max", "--save", path).report
    return path, elf, [halt["stack"] for halt in report["halts"]]


@pytest.mark.parametrize("function", ["work", "leaf", "stir"])
def test_shares_are_those_of_the_true_pcs(sampled, function):
    path, elf, stacks = sampled
    pcs = Counter(stack[0]["address"] for stack in stacks)
    lines = {pc: places(elf, pc).get(function) for pc in pcs}
    own = Counter({pc: pcs[pc] for pc in pcs if lines[pc]})
    shown = listing(path, elf, function)
    assert len(own) > 1 and weights(shown["instructions"], "address") == own
    assert weights(shown["lines"], "line") == Counter(lines[pc] for pc in own.elements())
    for row in shown["instructions"] + shown["lines"]:
        assert row["self_percent"] == pytest.approx(100 * row["self"] / own.total())
    assert shown["function"]["self_percent"] == pytest.approx(100 * own.total() / len(stacks))
    assert all(row["text"] == LINES[row["line"] - 1] for row in shown["lines"])
    hottest = re.search(r"Hottest instruction: (\w+)", annotate(path, elf, function).stdout)[1]
    assert own[int(hottest, 16)] == max(own.values())


@pytest.mark.parametrize("objdump", ["arm-none-eabi-objdump", "llvm-objdump"])
def test_a_call_has_its_text_and_the_samples_of_its_callee(sampled, objdump):
    path, elf, stacks = sampled
    in_leaf = [stack for stack in stacks if stack[0]["function"] == "leaf"]
    shown = listing(path, elf, "work", "--objdump", objdump)
    (call,) = (row for row in shown["instructions"] if row["callees"])
    assert re.fullmatch(r"bl +\w+ <leaf>.*", call["text"]) and call["callees"] == len(in_leaf)
    assert call["address"] + 4 == in_leaf[0][1]["address"] & ~1
    assert weights(shown["lines"], "line", "callees") == {line_of("leaf();"): len(in_leaf)}
    assert all(row["text"] for row in shown["instructions"])
    assert {row["inlined_from"] for row in shown["instructions"]} == {None, "stir"}


def test_a_count_tells_how_often_each_instruction_ran(tmp_path):
    elf = build_for_qemu(source_file(SOURCE), MACHINE)
    count(elf, "--from=work", "--until=work", "--passes", 3, "--save", tmp_path / "run")
    rows = listing(tmp_path / "run", elf, "leaf")["instructions"]
    ran = [(row["text"].split()[0].split(".")[0], row["self"]) for row in rows if row["self"]]
    assert ran == [("movs", 3), ("subs", 30), ("bne", 30), ("bx", 3)]


LAMBDA = """
volatile int sink;
template <class Body> static inline void repeat(Body body) { for (int i = 0; i < 9; i++) body(); }
extern "C" __attribute__((noipa)) void work()
{
    repeat([] {
        sink = 0;
    });
}
int main() { for (;;) work(); }
"""


def test_an_inlined_lambda_has_its_own_lines(tmp_path):
    elf = build_for_qemu(source_file(LAMBDA, "main.cpp"), MACHINE, flags=["-fno-exceptions"])
    count(elf, "--from=work", "--until=work", "--passes=1", "--save", tmp_path / "run")
    rows = listing(tmp_path / "run", elf, "work")["instructions"]
    assert weights([row for row in rows if row["text"].startswith("str")], "line") == {7: 9}


@pytest.mark.parametrize("options", [[], ["--objdump", "/bin/false"], ["--objdump", "/no/such"]])
def test_without_an_objdump_only_the_text_is_missing(sampled, options):
    path, elf, _ = sampled
    result = annotate(path, elf, "work", "--format=json", *options, env={**ENVIRONMENT, "PATH": ""})
    expected = [{**row, "text": None} for row in listing(path, elf, "work")["instructions"]]
    assert json.loads(result.stdout)["instructions"] == expected and "--objdump" in result.stderr


def test_refusals_say_why(sampled, tmp_path):
    path, elf, _ = sampled
    for recording, firmware, function, status, message in [
        (path, build(source_file(SOURCE.replace("33", "35"))), "work", 2, "is not the build"),
        (path, elf, "wrok", 2, "did you mean 'work'"),
        (path, elf, "never", 4, "no sample is in never"),
        (write_folded(tmp_path / "a", {"main;work": 1}), elf, "work", 2, "has no addresses"),
        (ROOT / "tests/recordings/v1.fpprof", elf, "work", 2, "has no addresses"),
    ]:
        result = annotate(recording, firmware, function, status=status)
        assert message in result.stderr and "hint: " in result.stderr and result.stdout == ""


def moved_source(sampled, folder, text):
    path = folder / "main.c"
    path.write_bytes(text)
    os.utime(path, (0, 0))
    return [*sampled[:2], "work", "--source-dir", folder]


def test_source_text_and_disassembly_stay_text(sampled, tmp_path):
    hostile = "\033]0;x\a <img src=x> |%s"
    arguments = moved_source(sampled, tmp_path, (hostile.encode() + b"\xff\n") * 40)
    objdump = tmp_path / "objdump"
    objdump.write_text(f"#!/bin/sh\narm-none-eabi-objdump \"$@\" | sed 's/$/{hostile}\\xff/'\n")
    objdump.chmod(0o755)
    rows = sum(len(listing(*arguments)[key]) for key in ("lines", "instructions"))
    for format_name, shown in ("table", "<img src=x> |%s"), ("markdown", r"\<img src=x\> \|%s"):
        text = annotate(*arguments, "--objdump", objdump, "--format", format_name).stdout
        assert text.count(shown) == rows and "\033" not in text and "\a" not in text


def test_a_source_file_may_have_a_bom_and_crlf(sampled, tmp_path):
    saved = SOURCE.replace("\n", "\r\n").encode("utf-8-sig")
    assert listing(*moved_source(sampled, tmp_path, saved)) == listing(*sampled[:2], "work")


def test_a_source_file_that_changed_is_pointed_out(sampled, tmp_path):
    arguments = moved_source(sampled, tmp_path, SOURCE.encode())
    assert annotate(*arguments).stderr == ""
    os.utime(tmp_path / "main.c", (2**32, 2**32))
    assert "newer than the firmware" in annotate(*arguments).stderr
    assert "too short" in annotate(*moved_source(sampled, tmp_path, b"one line\n")).stderr


@pytest.mark.parametrize("name", ["id_rsa", "pipe.c"])
def test_firmware_cannot_have_a_secret_shown_or_a_pipe_read(name, tmp_path):
    (tmp_path / "id_rsa").write_text("SECRET\n" * 50)
    os.mkfifo(tmp_path / "pipe.c")
    elf = build_for_qemu(source_file(f'#line 1 "{tmp_path / name}"{SOURCE}'), MACHINE)
    count(elf, "--from=work", "--until=work", "--passes", 1, "--save", tmp_path / "run")
    result = annotate(tmp_path / "run", elf, "work")
    assert f"{name}:{line_of('stir(i)')}" in result.stdout and "SECRET" not in result.stdout
    assert name in result.stderr
