"""Zephyr, on a test kernel of its shape. The board's shadow stack and writes are the truth."""

import json
from collections import Counter

import pytest
from harness import board, firmware, rtos, stacks, stub
from harness.paths import STUB
from harness.run import fpprof, parse_folded, run
from harness.tasks import roots_by_task

# By default a thread is named after its variable. These are taken in the order of creation.
VARIABLES = {name: f"workers[{i}].thread" for i, name in enumerate(("control", "radio", "logger"))}


def build(program, *defines, machine=None, **options):
    return rtos.build(f"rtos/{program}.c", machine, *defines, kernel="zephyr", **options)


def assert_named(sampled, names, name_of=lambda name: name, unsure=()):
    roots = roots_by_task(sampled)
    assert all(found - set(unsure) <= {name_of(name)} for name, found in roots.items()), roots
    assert all(name_of(name) in roots[name] for name in names)


def test_threads_without_names_get_their_variables_and_the_load_is_the_true_one():
    result = board.sample(build("shares", "PERIOD_TICKS=16", cpu="m0"), 60)
    roots = roots_by_task(result.stacks)
    assert roots["control"] == {VARIABLES["control"]} and roots["radio"] == {VARIABLES["radio"]}
    idle = Counter({stack[1:]: n for stack, n in result.stacks.items() if "[task idle]" in stack})
    truth = board.true_stacks(result.report)
    assert idle.total() == sum(n for stack, n in truth.items() if "idle" in stack)
    assert f"CPU load {100 * (1 - idle.total() / 60):.1f}%" in result.stderr


def test_threads_with_neither_name_nor_variable_get_their_functions():
    elf = build("churn", "ON_HEAP", machine=stacks.MACHINE, compiler="clang")
    result = fpprof("sample", "--qemu", stacks.MACHINE, "--elf", elf, "--samples", 60)
    assert_named(parse_folded(result.stdout), ["ping", "pong"], lambda name: f"{name}_task")


def test_threads_that_come_and_go_keep_their_names_and_soon_cost_less_than_a_wait():
    result = board.sample(build("churn", "NAMED"), 140)
    assert_named(result.stacks, ["ping", "pong"])
    waits = [halt["waits"] for halt in result.report["halts"][-70:]]
    assert sum(waits) < 0.75 * len(waits)


def test_pc_mode_gives_no_thread_the_name_of_another():
    sampled = board.sample(build("churn", "NAMED"), 240, "--mode=pc").stacks
    assert {"ping", "pong"} <= roots_by_task(sampled).keys()
    assert_named(sampled, [], unsure="?")


def test_stub_mode_names_threads_that_come_and_go():
    vector = firmware.source_file('#include "fpprof.h"\nFPPROF_SAMPLER_VECTOR(IRQ7_Handler)\n')
    elf = build("churn", "NAMED", more=[vector, STUB / "fpprof_sampler.c"])
    assert_named(board.sample(elf, 25, "--mode=stub").stacks, ["ping", "pong"], unsure="?")


def test_a_trace_has_threads():
    flags = [stub.INSTRUMENT]
    elf = build("shares", "PERIOD_TICKS=11", more=[STUB / "fpprof_trace.c"], flags=flags)
    roots = roots_by_task(stub.trace(elf, "--events", 400, board=stub.chip("m4")).stacks)
    assert {name: roots[name] for name in VARIABLES} == {n: {v} for n, v in VARIABLES.items()}


def measure(elf, lows, tmp_path):
    """Without the start-up code's stack, the main stack is the main thread's, as in Zephyr."""
    stripped = tmp_path / "zephyr.elf"
    run(["arm-none-eabi-objcopy", "--strip-symbol=__StackTop", elf, stripped])
    return stacks.on_board(stripped, "--rate", "max", duration="2m", board=stacks.watch(*lows))


def test_stacks_without_bounds_are_the_rows_of_their_array(tmp_path):
    elf = build("depths", "ROUNDS=900")
    first = firmware.symbols(elf)["worker_stacks"]
    result = measure(elf, [(first + 1024 * i, 1024) for i in range(3)], tmp_path)
    for name, seen in zip(VARIABLES.values(), result.report["watched"]):
        stack = result.stacks[name]
        assert (stack["address"], stack["size"]) == (seen["start"], 1024)
        assert abs(stack["used"] - seen["used"]) <= 8, name
    assert (result.stacks["main"]["kind"], result.stacks["main"]["status"]) == ("main", "painted")
    assert "set CONFIG_THREAD_MONITOR" in result.notes


def measure_on_qemu(*defines):
    return stacks.on_qemu(build("depths", "ROUNDS=40", *defines, machine=stacks.MACHINE),
                          duration="1")


def test_the_sentinel_is_neither_painted_nor_taken_for_use():
    painted, filled = (measure_on_qemu("NAMED", f"FILL_NEW_STACKS={fill}") for fill in (0, 1))
    for name, size in ("alpha", 512), ("beta", 768), ("gamma", 1024):
        ours, theirs = painted.stacks[name], filled.stacks[name]
        assert (ours["size"], ours["status"], theirs["status"]) == (size, "painted", "found")
        # An interrupt's frame may or may not have come at the deepest call.
        assert abs(ours["used"] - theirs["used"]) <= 36


def test_a_stack_whose_place_is_not_known_is_left_alone():
    result = measure_on_qemu("ON_HEAP")
    assert result.stacks["worker"]["reason"] == "where it lies is not known"
    assert "set CONFIG_THREAD_STACK_INFO" in result.notes


@pytest.mark.parametrize("defines", [[], ["USE_SWITCH"]])
def test_each_thread_has_its_state_and_stack(defines):
    elf = build("deadlock", "NAMED", *defines)
    listing = json.loads(board.on_board(elf, "backtrace", "--tasks", "--format", "json").stdout)
    tasks = {task["name"]: task for task in listing["tasks"]}
    for name, state in ("reader", "blocked"), ("sleeper", "delayed"), ("paused", "suspended"):
        functions = [frame["function"] for frame in tasks[name]["frames"]]
        assert (tasks[name]["state"], tasks[name]["complete"]) == (state, True)
        assert functions[-3:] == ["z_swap", f"{name}_task", "z_thread_entry"]
    assert tasks["main"]["state"] == "ended" and tasks["reader"]["waits_for"]["kind"] == "queue"
    # Without preemption, the busy task never lets left and right wake up.
    assert defines or [set(each["tasks"]) for each in listing["deadlocks"]] == [{"left", "right"}]
