"""firmware-stub/ in Rust firmware, by the lines that its README gives."""

import re

import pytest
from harness import firmware, rust, stub
from harness.board import fold, sample
from harness.paths import FIRMWARE, STUB

PENDSV = 14
SYMBOLS = "_stack_end = _stack_start - 4K; record_of_main = _stack_start - 8;"


def build(cpu):
    readme = (STUB / "README.md").read_text()
    source = (FIRMWARE / "rust/with_stub.rs").read_text()
    source += "".join(re.findall(r"```rust\n(.*?)```", readme, re.DOTALL))
    script = "".join(re.findall(r"`([^`\n]*fpprof_sample_handler\)?;)`", readme))
    linked = [firmware.source_file(script + SYMBOLS, "memory.x")]
    for part in "backtrace", "paint", "sampler":
        linked += [firmware.compile_object(STUB / f"fpprof_{part}.c", "gcc", cpu, ["-Os"])]
    flags = ["-O", *(f"-Clink-arg={path}" for path in linked)]
    flags += [*re.findall(r"`(-Clink-arg=\S+)`", readme), *["-Clto=fat"] * (cpu == "m0")]
    return rust.build(cpu, flags, program=firmware.source_file(source, "with_stub.rs"))


@pytest.mark.parametrize("cpu", rust.TARGETS)
def test_the_device_finds_its_true_callers_ends_its_chain_and_paints_its_stack(cpu):
    elf = build(cpu)
    report, (count, _, *callers) = stub.run_and_read(elf, cpu, "FOUND", 9)
    true = [frame["address"] for frame in report["cores"][0]["stack"][1:]]
    assert len(true) == 5 and callers[: count - 1] == true
    assert stub.run_and_read(elf, cpu, "record_of_main", 2)[1] == [0, true[-1] | 1]
    assert stub.run_and_read(elf, cpu, "_stack_end", 2)[1] == [0xDEADBEEF] * 2
    assert stub.run_and_read(elf, cpu, "PREPARED", 1)[1] == [42]


@pytest.mark.parametrize("cpu", rust.TARGETS)
def test_the_sampler_gives_whole_stacks_with_no_halt(cpu):
    board = [*stub.chip(cpu), "--follow-exception", PENDSV]
    sampled = sample(build(cpu), 20, "--mode", "stub", board=board)
    (true,) = {fold(entry["stack"][1:]) for entry in sampled.report["entries"]}
    assert true[:2] == ("Reset", "main") and len(true) == 6
    assert sampled.stacks == {("Reset", "main", *["with_stub::descend"] * 4): 20}
    assert sampled.report["halts"] == []
