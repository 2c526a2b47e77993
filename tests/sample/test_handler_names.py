"""A handler is named by its vector, although a tail call has taken its frame off the stack."""

from collections import Counter

import pytest
from harness import stub
from harness.board import Board, sample
from harness.firmware import build
from harness.remote import backtrace_functions
from harness.run import fpprof

SOURCE = "shared_handler.c"
LINKED = {16: "IRQ0_Handler", 17: "IRQ1_Handler", 18: "IRQ2_Handler"}
IN_RAM = {**LINKED, 16: "slow_port", 17: "fast_port"}


def assert_named(stacks, truths, vectors):
    """By the exception that the board was handling, and the firmware's own table."""
    found = Counter()
    for stack, count in stacks.items():
        if "[interrupt]" in stack:
            found[stack[stack.index("[interrupt]") + 1:]] += count
    true = Counter(
        tuple(dict.fromkeys([vectors[leaf["exception"]], leaf["function"]]))
        for leaf, *_ in truths
        if leaf["exception"]
    )
    assert found == true and {stack[0] for stack in found} == set(vectors.values())


@pytest.mark.parametrize(
    "flags, vectors, options",
    [([], LINKED, []), ([], LINKED, ["--interrupts", "nested"]), (["-DIN_RAM"], IN_RAM, [])],
    ids=["flash", "nested", "ram"],
)
def test_each_handler_of_a_shared_routine_is_told_apart(flags, vectors, options):
    result = sample(build(SOURCE, flags=flags), 60, *options)
    assert_named(result.stacks, [halt["stack"] for halt in result.report["halts"]], vectors)


def test_the_stub_names_them_too():
    elf = stub.build(SOURCE, "sampler", "SAMPLER_VECTOR=IRQ7_Handler", "IN_RAM")
    result = sample(elf, 60, "--mode", "stub", board=["--follow-exception", stub.IRQ7])
    assert_named(result.stacks, [entry["stack"][1:] for entry in result.report["entries"]], IN_RAM)


def test_a_backtrace_and_its_dump_name_the_handler_in_a_moved_table(tmp_path):
    elf, dump = build(SOURCE, flags=["-DIN_RAM"]), tmp_path / "core"
    with Board(elf) as board:
        for _ in range(20):
            live = board.fpprof("backtrace", "--elf", elf, "--save-dump", dump).stdout
            if "serve_port" in live:
                break
    handler = IN_RAM[board.report["halts"][-1]["stack"][0]["exception"]]
    assert backtrace_functions(live)[:2] == ["serve_port", handler]
    saved = fpprof("backtrace", "--elf", elf, "--dump", dump).stdout
    assert backtrace_functions(saved) == backtrace_functions(live)
