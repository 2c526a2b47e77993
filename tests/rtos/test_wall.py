"""`--wall`. The firmware's ticks fix each task's split, whatever a tick's length."""

import json
from collections import Counter

import pytest
from harness import board, rtos
from harness.firmware import source_file
from harness.run import fpprof, parse_folded
from harness.tasks import assert_right_tasks, count, mean

WORKER, HOLDER = ("[task worker]", "worker_task"), ("[task holder]", "holder_task")
DELAY = ("wait_until", "vTaskDelay", "task_yield", "[waiting]")
SPLIT = {
    (*WORKER, "use_bus", "mutex_take", "task_yield", "[waiting]"): 0.5,
    (*WORKER, *DELAY): 0.3,
    (*HOLDER, "hold", *DELAY): 0.7,
    (*HOLDER, "rest", *DELAY): 0.3,
}
SAMPLES = 100
OFF_CPU = ("[waiting]", "[ready]")


def build(tick, machine=None):
    return rtos.build("rtos/waits.c", machine, f"TICK_CYCLES={tick}", opt="-O1")


def assert_split(stacks, samples):
    for stack, share in SPLIT.items():
        board.assert_share(stacks[stack] / samples, share, samples)
    working = count(stacks, "work_until") - count(stacks, "work_until", "[ready]")
    board.assert_share(working / samples, 0.2, samples)
    booting = count(stacks, "Reset_Handler")
    for task in ("worker", "holder", "IDLE"):
        assert samples - booting <= count(stacks, f"[task {task}]") <= samples
    assert count(stacks, "[truncated]") <= count(stacks, "[interrupt]") + 0.03 * samples


def on_cpu(stacks):
    return Counter({stack: weight for stack, weight in stacks.items() if stack[-1] not in OFF_CPU})


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """The same firmware with --wall and without."""
    folder = tmp_path_factory.mktemp("wall")
    runs = {}
    for name, options in (("wall", ["--wall"]), ("plain", [])):
        outputs = ["--save", folder / f"{name}.fpprof", "-o", folder / f"{name}.folded"]
        result = board.sample(build(20011), SAMPLES, *options, *outputs)
        runs[name] = result._replace(stacks=parse_folded((folder / f"{name}.folded").read_text()))
    return folder, runs


def test_each_task_shows_where_its_time_goes(recorded):
    wall = recorded[1]["wall"]
    assert_split(wall.stacks, SAMPLES)
    running = Counter()
    for stack, weight in on_cpu(wall.stacks).items():
        running[stack[1:] if stack[0].startswith("[task") else stack] += weight
    assert not board.untrue(running, wall.report)
    board.assert_unharmed(wall.report)


def test_halts_are_as_short_as_without(recorded):
    wall, plain = (recorded[1][name].report["halts"] for name in ("wall", "plain"))
    assert len(wall) == SAMPLES
    assert mean(wall, "microseconds") <= 1.25 * mean(plain, "microseconds")


def test_cpu_load_and_the_count_of_samples_leave_waiting_out(recorded):
    wall = recorded[1]["wall"]
    idle = count(on_cpu(wall.stacks), "[task IDLE]")
    assert wall.stats["samples"] == SAMPLES and wall.stats["wall"]
    assert wall.stats["cpu_load_percent"] == pytest.approx(100 - 100 * idle / SAMPLES)


def test_a_recording_keeps_it_and_a_table_gives_shares_of_the_time(recorded):
    folder, runs = recorded
    report = ["report", folder / "wall.fpprof", "--no-inline", "--format"]
    assert parse_folded(fpprof(*report, "folded").stdout) == runs["wall"].stacks
    table = json.loads(fpprof(*report, "json").stdout)
    assert [task["total_percent"] for task in table["tasks"]] == [100] * 3
    totals = {row["name"]: row["total_percent"] for row in table["functions"]}
    assert totals["use_bus"] == pytest.approx(100 * count(runs["wall"].stacks, "use_bus") / SAMPLES)


def test_diff_compares_only_time_on_the_core(recorded):
    folder, _ = recorded
    runs = [folder / "plain.fpprof", folder / "wall.fpprof"]
    result = fpprof("diff", "--shares", *runs, status=None)
    assert result.returncode in (0, 4), result.stdout
    assert "[waiting]" not in result.stdout and "left out" in result.stdout + result.stderr


def test_the_split_holds_for_tasks_whose_period_is_shorter_than_a_round_trip():
    result = board.sample(build(2003), 30, "--wall", board=["--gap", 25000])
    assert_split(result.stacks, 30)


@pytest.mark.parametrize("kernel", ["zephyr", "threadx", "rtx"])
def test_other_kernels_give_the_same_split_in_short_halts(kernel):
    elf = rtos.build("rtos/waits.c", None, "TICK_CYCLES=10007", "NAMED", kernel=kernel)
    result = board.sample(elf, 50, "--wall", board=["--gap", 3001])
    assert_right_tasks(result.stacks)
    for function, true in ("work_until", 0.2), ("use_bus", 0.5), ("wait_until", 0.3):
        board.assert_share(count(result.stacks, "worker_task", function) / 50, true, 50)
    assert mean(result.report["halts"][20:], "waits") < 0.5


LATECOMER = r"""
#include "rtos/kernel.h"
static void late_task(void *unused) { for (;;) vTaskDelay(1000); }
static void early_task(void *unused)
{
    vTaskDelay(DELAY);
    task_create(late_task, "late", NULL, 128, NULL, 1);
    late_task(NULL);
}
int main(void)
{
    task_create(early_task, "early", NULL, 128, NULL, 2);
    vTaskStartScheduler();
}
"""


def test_one_new_task_makes_only_a_few_halts_longer():
    elf = rtos.build(source_file(LATECOMER.replace("DELAY", "230")))
    result = board.sample(elf, 60, "--wall", board=["--gap", 3001])
    assert 20 <= count(result.stacks, "[task late]", "late_task", "[waiting]") < 58
    assert sum(halt["waits"] > 0 for halt in result.report["halts"]) <= 12


def test_qemu_gives_the_same_split():
    qemu = ["--qemu", "mps2-an385", "--elf", build(16001, "mps2-an385"), "--no-inline"]
    assert_split(parse_folded(fpprof("sample", "--wall", *qemu, "--samples", 50).stdout), 50)


def test_tasks_that_come_and_go_keep_their_own_stacks():
    stacks = board.sample(rtos.build("rtos/churn.c"), 15, "--wall").stacks
    assert_right_tasks(stacks)
    assert count(stacks, "[task parent]") == 15 and count(stacks, "[task ping]") > 0


DIES = r"""
#include "rtos/kernel.h"
static void sleeper(void *unused) { for (;;) vTaskDelay(1000); }
static void doomed(void *unused) { vTaskDelay(2); __builtin_trap(); }
int main(void)
{
    task_create(doomed, "doomed", NULL, 128, NULL, 1);
    task_create(sleeper, "sleeper", NULL, 128, NULL, 2);
    vTaskStartScheduler();
}
"""


def test_the_stacks_of_waiting_tasks_do_not_hide_a_crash():
    elf = rtos.build(source_file(DIES), "mps2-an385")
    result = fpprof("sample", "--wall", "--qemu", "mps2-an385", "--elf", elf, "--samples", 10,
                    status=3)
    assert "has crashed" in result.stderr and "UNDEFINSTR" in result.stderr


def test_a_mode_without_halts_is_refused():
    result = fpprof("sample", "--wall", "--mode", "pc", "--elf", build(20011), status=2)
    assert "--wall" in result.stderr and "hint:" in result.stderr
