"""embassy's and RTIC's tasks, on C and C++ with their shapes. tests/rust has real futures."""

import json
from collections import Counter

import pytest
from harness import stub
from harness.board import sample, true_stacks
from harness.firmware import build, build_for_qemu, source_file
from harness.paths import STUB
from harness.run import fpprof, parse_folded, share

TASK_OF = {
    "fir": "dsp",
    "red": "blink#0",
    "green": "blink#1",
    "pid": "control",
    "send": "app::tx::run",
    "receive": "app::rx::run",
}
SPINS = '-DWAIT="sev; wfe"'


def embassy(*flags, **options):
    return build("rtos/embassy.cc", flags=["-DTICK_CYCLES=9001", *flags], **options)


def roots_of_leaves(stacks):
    return {(stack[-1], stack[0]) for stack in stacks if stack[-1] in {*TASK_OF, "debounce"}}


def expected_roots():
    tasks = {(leaf, f"[task {task}]") for leaf, task in TASK_OF.items()}
    return tasks | {("debounce", "[interrupt]")}


def leaves(stacks):
    return Counter(stack[-1] for stack in stacks.elements())


@pytest.mark.parametrize("cpu, flags", [("m0", [SPINS]), ("m4f", [])])
def test_tasks_are_roots_and_the_wait_is_idle(tmp_path, cpu, flags):
    elf = embassy(*flags, cpu=cpu)
    result = sample(elf, 200, "--save", tmp_path / "run", board=["--cpu", cpu, "--gap", 3001])
    assert roots_of_leaves(result.stacks) == expected_roots()
    truth = true_stacks(result.report)
    working = sum(
        count for stack, count in truth.items() if "[interrupt]" in stack or "Storage" in str(stack)
    )
    assert 0.4 < working / 200 < 0.8
    assert result.stats["cpu_load_percent"] == pytest.approx(100 * working / 200)
    assert share(result.stacks, "[task idle]") == pytest.approx(1 - working / 200)
    renamed = fpprof("report", tmp_path / "run", "--elf", elf, "--no-inline").stdout
    assert parse_folded(renamed) == result.stacks


def test_a_task_that_interrupts_is_a_root_even_with_nested_interrupts():
    stacks = sample(embassy(), 150, "--interrupts", "nested", board=["--gap", 3001]).stacks
    assert {stack[0] for stack in stacks if stack[-1] == "pid"} == {"[task control]"}
    assert {stack[0] for stack in stacks if stack[-1] == "debounce"} == {"[task idle]"}


def test_the_stub_gives_the_same_roots():
    vector = source_file('#include "fpprof.h"\nFPPROF_SAMPLER_VECTOR(IRQ7_Handler)\n')
    sources = ["rtos/embassy.cc", vector, STUB / "fpprof_sampler.c"]
    elf = build(sources, flags=["-DTICK_CYCLES=9001"])
    stacks = sample(elf, 80, "--mode", "stub", board=stub.chip("m4f")).stacks
    found = roots_of_leaves(stacks)
    assert {("fir", "[task dsp]"), ("green", "[task blink#1]")} <= found <= expected_roots()
    assert share(stacks, "[task idle]") > 0


def test_a_pc_names_the_task_of_a_function_that_only_one_task_can_call():
    result = sample(embassy(SPINS), 2000, "--mode", "pc", board=["--gap", 1009])
    roots = roots_of_leaves(result.stacks)
    unknown = {(leaf, leaf) for leaf in ("red", "green", "debounce")}
    known = {(leaf, f"[task {TASK_OF[leaf]}]") for leaf in ("fir", "pid", "send", "receive")}
    assert roots == known | unknown
    assert share(result.stacks, "[task idle]") > 0.2


def test_on_qemu_a_pass_costs_its_work_and_not_its_period(tmp_path):
    def record(name, turns):
        flags = ["-DTICK_CYCLES=40001", f"-DDSP_TURNS={turns}"]
        elf = build_for_qemu("rtos/embassy.cc", "mps2-an386", flags=flags)
        passes = ["--from", "fir", "--until", "fir", "--passes", 20, "--rate", 10000]
        files = ["--save", tmp_path / name, "--stats", tmp_path / "stats"]
        fpprof("sample", "--elf", elf, "--qemu", "mps2-an386", "--seed", 1, *passes, *files)
        return json.loads((tmp_path / "stats").read_text())

    light, heavy = record("light", 100), record("heavy", 600)
    assert light["pass_cost_sum"] == pytest.approx(heavy["pass_cost_sum"], rel=0.01)
    # A turn is four instructions.
    assert heavy["pass_cost"] - light["pass_cost"] == pytest.approx(2000, rel=0.5)
    assert light["cpu_load_percent"] < heavy["cpu_load_percent"] < 90
    assert "fir" in fpprof("diff", tmp_path / "light", tmp_path / "heavy", status=1).stdout


@pytest.mark.parametrize("flags, idle", [([], "main"), (["-DHAS_IDLE"], "background")])
def test_rtic_has_async_tasks_hardware_tasks_and_an_idle_loop(flags, idle):
    result = sample(build("rtos/rtic.c", flags=flags), 80, board=["--gap", 3001])
    roots = {stack[-1]: stack[0] for stack in result.stacks}
    assert [roots[leaf] for leaf in ("fir", "debounce", idle)] == [
        "[task dsp]",
        "[interrupt]",
        "[task idle]",
    ]
    resting = leaves(true_stacks(result.report))[idle] / 80
    assert result.stats["cpu_load_percent"] == pytest.approx(100 * (1 - resting))
