"""ThreadX and RTX5, on test kernels of their shapes. The board's shadow stack is the truth."""

import json

import pytest
from harness import board, firmware, rtos, stacks
from harness.run import fpprof, parse_folded, run, share
from harness.tasks import DEADLOCK, addresses, assert_right_tasks, last_stacks, state_of

KERNELS = ("threadx", "rtx")
MACHINE = "mps2-an385"
IDLE = {"threadx": "[task idle]", "rtx": "[task osRtxIdle]"}
SWITCHING_EXCEPTION = {"threadx": 14, "rtx": 11}


def build(kernel, program, *defines, machine=None, **options):
    return rtos.build(f"rtos/{program}.c", machine, *defines, kernel=kernel, **options)


def is_idle(halt, symbols):
    if "osRtxIdleThread" in symbols:
        return halt["stack"][0]["function"] == "osRtxIdleThread"
    wait = range(symbols["__tx_ts_wait"], symbols["__tx_ts_ready"])
    in_pendsv = halt["stack"][0]["exception"] == SWITCHING_EXCEPTION["threadx"]
    return in_pendsv and any(frame["address"] in wait for frame in halt["stack"])


@pytest.mark.parametrize("kernel, defines", [("threadx", ["TX_LOW_POWER"]), ("rtx", [])])
def test_the_idle_loop_is_no_load_whether_it_spins_or_sleeps(kernel, defines):
    elf = build(kernel, "shares", *defines)
    result = board.sample(elf, 40)
    assert_right_tasks(result.stacks)
    symbols = firmware.symbols(elf)
    idle = sum(is_idle(halt, symbols) for halt in result.report["halts"]) / 40
    assert 0.4 < idle < 1 and share(result.stacks, IDLE[kernel]) == pytest.approx(idle)
    assert f"CPU load {100 * (1 - idle):.1f}%" in result.stderr


def test_threadx_is_idle_without_its_labels_and_not_in_the_task_that_ran_last(tmp_path):
    elf = tmp_path / "unlabelled.elf"
    labelled = build("threadx", "shares", machine=MACHINE)
    run(["arm-none-eabi-objcopy", "--wildcard", "--strip-symbol=__tx_ts_*", labelled, elf])
    options = ["--samples", 100, "--interrupts", "nested"]
    found = parse_folded(fpprof("sample", "--qemu", MACHINE, "--elf", elf, *options).stdout)
    assert_right_tasks(found)
    assert ("[task idle]", "PendSV_Handler") in found and share(found, "[task control]") > 0
    assert not any(stack[:2] == ("[task idle]", "[truncated]") for stack in found)


def test_a_backtrace_of_an_idle_threadx_shows_no_thread_also_from_a_dump(tmp_path):
    elf = build("threadx", "shares", "PERIOD_TICKS=100000")
    options = ["backtrace", "--format", "json"]
    live = board.on_board(elf, *options, "--save-dump", tmp_path / "core")
    assert is_idle(live.report["halts"][-1], firmware.symbols(elf))
    dumped = fpprof(*options, "--elf", elf, "--dump", tmp_path / "core")
    for listing in json.loads(live.stdout), json.loads(dumped.stdout):
        assert listing["frames"][-1]["function"] == "PendSV_Handler"
        assert listing["cores"][0]["complete"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_control_block_that_is_used_again_gets_its_new_name_also_in_a_switch(kernel):
    elf = build(kernel, "churn", "TICK_CYCLES=1499")
    found = board.sample(elf, 50, "--interrupts", "nested").stacks
    assert_right_tasks(found, unsure="?")
    assert min(share(found, f"[task {name}]") for name in ("ping", "pong")) > 0
    assert any("[interrupt]" in stack[1:] for stack in found)


def test_a_thread_without_a_name_is_named_after_its_function():
    found = board.sample(build("rtx", "churn", "NAMELESS"), 30).stacks
    named = {(stack[0], stack[2]) for stack in found if stack[1] == "osThreadEntry"}
    assert len(named) >= 3
    assert all(root == f"[task {function}]" for root, function in named)


@pytest.mark.parametrize(
    "kernel, defines, status",
    [("threadx", ["TX_ENABLE_STACK_CHECKING"], "found"), ("rtx", [], "painted")],
)
def test_stack_measures_every_thread_and_spares_what_the_kernel_checks(kernel, defines, status):
    elf = build(kernel, "depths", "ROUNDS=15", *defines, machine=MACHINE)
    measured = stacks.on_qemu(elf, duration="1")
    assert "sum " in measured.stderr, "the kernel saw an overflow"
    threads = {name: row for name, row in measured.stacks.items() if name != "main"}
    assert set(threads) - {"osRtxIdle"} == {"alpha", "beta", "gamma"}
    assert {row["status"] for row in threads.values()} == {status}
    # Each recurses five frames deeper than the one before.
    alpha, beta, gamma = (threads[name]["used"] for name in ("alpha", "beta", "gamma"))
    assert 200 < alpha < beta - 100 < gamma - 200 and gamma < 1000


# Without optimization the frames hang from r7, which the ports save in different places.
@pytest.mark.parametrize(
    "kernel, cpu, built",
    [
        ("threadx", "m0", {"opt": "-O0", "debug": False}),
        ("threadx", "m4f", {"opt": "-O0", "flags": ["-DEXTENSION_WORDS=3"]}),
        ("rtx", "m0", {"debug": False, "flags": ["-DVERSION_5_1"]}),
        ("rtx", "m33", {"debug": False}),
    ],
)
def test_each_thread_has_its_state_and_the_stack_that_it_was_switched_out_with(kernel, cpu, built):
    elf = build(kernel, "deadlock", cpu=cpu, **built)
    chip = ["--cpu", cpu, "--follow-exception", SWITCHING_EXCEPTION[kernel]]
    result = board.on_board(elf, "backtrace", "--tasks", "--format", "json", board=chip)
    listing = json.loads(result.stdout)
    tasks = {task["name"]: task for task in listing["tasks"] if task["name"] != "osRtxIdle"}
    states = {name: state_of(task) for name, task in tasks.items()}
    # Only debug information names the queue.
    assert states.pop("reader")[:2] == DEADLOCK["reader"][:2]
    assert states == {name: state for name, state in DEADLOCK.items() if name != "reader"}
    assert [sorted(deadlock["tasks"]) for deadlock in listing["deadlocks"]] == [["left", "right"]]
    assert {name: addresses(task) for name, task in tasks.items()} == last_stacks(result.report)
