"""`--mode count` gives the counts that assembly is known to have."""

import json
from collections import Counter

import pytest
from harness.counts import count, counted_stacks, function_rows
from harness.remote import qemu_firmware
from harness.run import fpprof, parse_folded

SPIN = 2 + 2 * 100
BELOW_MAIN = {
    "spin": SPIN,
    "forward": 1,
    "forward;spin": SPIN,
    "by_pointer": 7,
    "by_pointer;leaf": 2,
    "by_pointer;forward": 1,
    "by_pointer;forward;spin": SPIN,
    "recurse": 5,
    "recurse;recurse": 5,
    "recurse;recurse;recurse": 4,
    "ping": 6 * 2 + 1,
    "ping;pong": 5,
    "far_jump": 3,
    "interrupted": 8,
    "interrupted;leaf": 2,
    "interrupted;[interrupt];IRQ0_Handler": 8,
    "interrupted;[interrupt];IRQ0_Handler;leaf": 2,
    "interrupted;[interrupt];IRQ0_Handler;[interrupt];IRQ1_Handler": 1,
    "interrupted;[interrupt];IRQ0_Handler;[interrupt];IRQ1_Handler;leaf": 2,
    "interrupted;[interrupt];IRQ2_Handler": 1,
    "catcher": 5,
    "catcher;leaf": 2,
    "catcher;passed_over": 2,
    "catcher;passed_over;thrower": 3,
    "leaf": 4,
    "switcher": 14,
    "switcher;yield": 6,
    "switcher;yield;swap": 14,
}
COROUTINE = {"coroutine": 5, "coroutine;leaf": 4, "coroutine;yield": 5, "coroutine;yield;swap": 14}
CALLS = {"main": 1, "spin": 3, "forward": 2, "leaf": 9, "recurse": 3, "ping": 6, "pong": 5}
CALLS |= {"IRQ0_Handler": 1, "IRQ1_Handler": 1, "IRQ2_Handler": 1, "catcher": 1, "far_jump": 1}
CALLS |= {"coroutine": 1, "yield": 4, "swap": 4}


def physical(stacks):
    return {";".join(stack): weight for stack, weight in stacks.items()}


@pytest.mark.parametrize("machine", ["microbit", "mps2-an505"])
def test_every_instruction_is_on_its_whole_stack_and_every_call_is_counted(machine, tmp_path):
    elf = qemu_firmware("count/known.S", machine=machine)
    table = tmp_path / "table.json"
    stacks = physical(
        counted_stacks(elf, "--interrupts", "nested", "-o", "-", "-o", table, machine=machine)
    )
    expected = {f"Reset_Handler;main;{stack}": weight for stack, weight in BELOW_MAIN.items()}
    expected |= {"Reset_Handler;main": 22, **COROUTINE}
    in_assembly = {
        stack: weight
        for stack, weight in stacks.items()
        if "semihosting_exit" not in stack and ("main" in stack or "Reset_Handler" not in stack)
    }
    assert in_assembly == expected
    rows = function_rows(table.read_text())
    assert {name: rows[name]["calls"] for name in CALLS} == CALLS
    per_call = {"spin": SPIN, "forward": SPIN + 1, "interrupted": 10, "IRQ1_Handler": 3}
    assert {name: rows[name]["total_per_call"] for name in per_call} == per_call


@pytest.mark.parametrize("machine", ["microbit", "mps2-an386"])
def test_a_longjmp_or_a_throw_lands_at_the_right_depth_of_a_recursion(machine):
    stacks = counted_stacks(qemu_firmware("count/escapes.cpp", machine=machine), machine=machine)
    assert {stack[2:] for stack in stacks if stack[-1] == "landed"} == {
        ("landed",),
        ("jumping", "jumping", "landed"),
        ("throwing", "throwing", "throwing", "landed"),
    }


def test_a_recording_gives_every_output_again(tmp_path):
    elf = qemu_firmware("count/known.S")
    recording, table = tmp_path / "run.fpprof", tmp_path / "table.json"
    stacks = counted_stacks(elf, "--save", recording, "-o", "-", "-o", table)
    assert stacks["[interrupt]", "IRQ1_Handler", "leaf"] == 2
    files = [tmp_path / name for name in ("a.svg", "a.pb.gz", "a.speedscope.json", "a.md")]
    again = fpprof(
        "report", recording, "--elf", elf, "-o", "-", *(f"--output={file}" for file in files)
    )
    assert parse_folded(again.stdout) == stacks
    assert f"{stacks.total():,} instructions" in files[0].read_text()
    assert "Per call" in files[3].read_text()
    profile = json.loads(files[2].read_text())["profiles"][0]
    assert sum(profile["weights"]) == stacks.total()
    reported = fpprof("report", recording, "--format", "json").stdout
    assert function_rows(reported) == function_rows(table.read_text())


def test_each_pass_has_its_own_cost_and_stacks(tmp_path):
    recording = tmp_path / "run.fpprof"
    elf = qemu_firmware("count/known.S")
    stacks = counted_stacks(elf, "--from", "spin", "--until", "spin", "--save", recording)
    passes, weight = [], 0
    for word, *rest in (line.split() for line in recording.read_text().splitlines()):
        weight += int(rest[2] if rest[2:] else 1) if word == "s" else 0
        if word == "pass":
            passes.append((int(rest[0]), weight))
            weight = 0
    assert passes == [(SPIN + 2, SPIN + 2), (SPIN + 11, SPIN + 11)]
    assert stacks.total() == 2 * SPIN + 13
    first = counted_stacks(elf, "--from", "spin", "--until", "spin", "--passes", 1)
    assert Counter({stack[-1]: weight for stack, weight in first.items()}) == Counter(
        spin=SPIN, main=1, forward=1
    )


@pytest.mark.parametrize(
    "arguments, message",
    [([], "needs --qemu"), (["--qemu", "microbit", "--samples", 5], "--samples does not apply")],
)
def test_options_of_sampling_are_refused(arguments, message):
    elf = qemu_firmware("count/known.S")
    assert message in fpprof("sample", "--mode", "count", "--elf", elf, *arguments, status=2).stderr


@pytest.mark.parametrize(
    "end, message",
    [("fault()", "has crashed"), ("semihosting_exit(1)", "exited with status 1")],
)
def test_a_firmware_that_fails_gives_status_3_and_its_counts(end, message):
    result = count(qemu_firmware("dies.c", f"END={end}"), status=3)
    assert message in result.stderr
    assert any(stack[-1] == "work" for stack in parse_folded(result.stdout))
