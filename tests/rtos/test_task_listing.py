"""`backtrace --tasks`. The board knows the stack that each task had when it was switched out."""

import json

import pytest
from harness import board, firmware, rtos
from harness.run import fpprof
from harness.tasks import DEADLOCK, addresses, last_stacks, state_of

PENDSV = 14
STATES = {**DEADLOCK, "IDLE": ("ready",)}


def list_tasks(elf, *options):
    arguments = ["backtrace", "--tasks", "--format", "json", *options]
    result = board.on_board(elf, *arguments, board=["--follow-exception", PENDSV])
    board.assert_unharmed(result.report)
    assert len(result.report["halts"]) == 1 and not result.report["stray_reads"]
    return json.loads(result.stdout), result.report


@pytest.fixture(scope="module")
def deadlocked(tmp_path_factory):
    """The firmware, and a dump that was saved without --tasks."""
    elf = rtos.build("rtos/deadlock.c")
    dump = tmp_path_factory.mktemp("tasks") / "core"
    board.on_board(elf, "backtrace", "--save-dump", dump)
    return elf, dump


def test_each_task_has_its_state_and_the_stack_that_it_was_switched_out_with():
    listing, report = list_tasks(rtos.build("rtos/deadlock.c"))
    tasks = {task["name"]: task for task in listing["tasks"]}
    assert {name: state_of(task) for name, task in tasks.items()} == STATES
    assert all(task["complete"] for task in tasks.values())
    assert [frame["function"] for frame in tasks.pop("IDLE")["frames"]][-1:] == ["prvIdleTask"]
    found = {name: addresses(task) for name, task in tasks.items()}
    assert found == last_stacks(report)
    assert listing["deadlocks"] == [{"tasks": ["left", "right"], "timeout": False}]
    assert report["halts"][0]["waits"] <= 10, "it read too little before the halt"


def test_tasks_that_switch_all_the_time_are_of_one_moment_also_in_a_dump(tmp_path):
    elf = rtos.build("rtos/waits.c", None, "TICK_CYCLES=499")
    listing, report = list_tasks(elf, "--save-dump", tmp_path / "core")
    truth = last_stacks(report)
    for task in listing["tasks"]:
        assert addresses(task) == truth[task["name"]], task
    assert len(listing["tasks"]) == 3 and not listing["deadlocks"]
    dump = ["--dump", tmp_path / "core", "--elf", elf]
    again = fpprof("backtrace", "--tasks", *dump, "--format", "json")
    assert json.loads(again.stdout)["tasks"] == listing["tasks"] and not again.stderr


def test_a_dump_names_the_deadlock_in_words(deadlocked):
    elf, dump = deadlocked
    text = fpprof("backtrace", "--tasks", "--elf", elf, "--dump", dump).stdout
    assert "\nTask reader (priority 2) is blocked on the queue radio.mailboxes[2].\n#0 " in text
    assert text.endswith(
        "\nDeadlock: left waits for the mutex lock_b, held by right; "
        "right waits for the mutex lock_a, held by left.\n"
    )


def test_a_dump_from_before_tasks_were_saved_gives_them_with_a_warning(deadlocked, tmp_path):
    elf, dump = deadlocked
    note = b"\x05\0\0\0FPPROF"
    assert dump.read_bytes().count(note) == 1
    (tmp_path / "old").write_bytes(dump.read_bytes().replace(note, b"\x7f" + note[1:]))
    result = fpprof("backtrace", "--tasks", "--elf", elf, "--dump", tmp_path / "old")
    assert "Deadlock: left" in result.stdout and "may be shown wrongly" in result.stderr


def test_qemu_gives_the_same_tasks():
    elf = rtos.build("rtos/deadlock.c", "mps2-an385")
    options = ["--qemu", "mps2-an385", "--elf", elf, "--after", "20ms", "--format", "json"]
    listing = json.loads(fpprof("backtrace", "--tasks", *options).stdout)
    assert {task["name"]: state_of(task) for task in listing["tasks"]} == STATES


def test_firmware_with_no_kernel_is_refused(deadlocked):
    elf = firmware.build("shallow.c", cpu="m4")
    result = fpprof("backtrace", "--tasks", "--elf", elf, "--dump", deadlocked[1], status=2)
    assert "found no kernel" in result.stderr and "hint:" in result.stderr


def test_a_table_of_wall_time_names_the_tasks_that_never_left_a_wait():
    elf = rtos.build("rtos/deadlock.c")
    table = board.on_board(elf, "sample", "--wall", "--samples", 20, "--format", "table").stdout
    _, scale, still = table.splitlines()[:3]
    assert scale.startswith("100% is") and "backtrace --tasks" in still
    assert still.count("[task ") == 5 and "and 1 more" in still and "busy" not in still


@pytest.mark.parametrize("mode", ["halt", "count"])
def test_a_timeout_shows_the_task_that_is_stuck_in_the_pass_and_names_its_deadlock(mode):
    elf = rtos.build("rtos/deadlock.c", "mps2-an385")
    options = ["--qemu", "mps2-an385", "--elf", elf, "--mode", mode, "--timeout", "0.2s"]
    text = fpprof("sample", *options, "--call", "take_both", "--passes", 5, status=4).stderr
    assert "timed out" in text and "\nDeadlock: left waits for the mutex lock_b" in text
    assert " take_both at " in text.split("\nTask left ")[1].split("\n\n")[0]
    assert "longer --timeout" not in text


def test_a_timeout_on_a_board_lists_the_tasks_and_leaves_the_chip_as_it_was():
    options = ["--call", "take_both", "--passes", 5, "--timeout", "0.2s"]
    result = board.on_board(rtos.build("rtos/deadlock.c"), "sample", *options, status=4)
    assert "\nDeadlock: left" in result.stderr
    board.assert_unharmed(result.report)
