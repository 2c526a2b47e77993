"""Real futures, on an executor of our own that has the shape of embassy's."""

import json
import re
from collections import Counter
from statistics import median

import pytest
from harness import rust
from harness.board import assert_share, on_board, sample
from harness.firmware import symbols
from harness.paths import FIRMWARE
from harness.run import fpprof, parse_folded, share

CRATES = ["embassy_executor", "embassy_sync"]
BUILDS = {
    "m0-small": ("m0", ["-Copt-level=s"]),
    "m4f-debug": ("m4f", []),
    "m4f-lto-v0": ("m4f", ["-O", "-Clto=fat", "-Csymbol-mangling-version=v0"]),
}


def build(name, *more_flags):
    cpu, flags = BUILDS[name]
    elf = rust.build(cpu, [*flags, *more_flags], program="tasks.rs", crates=CRATES)
    return elf, ["--cpu", cpu]


def line_of(comment):
    lines = (FIRMWARE / "rust/tasks.rs").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


def awaits(task):
    return [(frame["function"], frame["line"]) for frame in task["frames"]]


@pytest.mark.parametrize("name", BUILDS)
def test_each_task_and_instance_is_a_root(name):
    elf, board = build(name)
    stacks = sample(elf, 100, board=[*board, "--gap", 3001]).stacks
    for function, root in ("tasks::red", "[task blink#0]"), ("tasks::green", "[task blink#1]"):
        assert {stack[0] for stack in stacks if function in stack} == {root}
    assert share(stacks, "[task dsp]") > 0.2


@pytest.mark.parametrize("name", BUILDS)
def test_tasks_show_their_awaits_and_a_deadlock_live_and_from_a_dump(tmp_path, name):
    elf, board = build(name)
    options = ["--tasks", "--format", "json"]
    saving = ["--after", "50ms", "--save-dump", tmp_path / "core"]
    live = on_board(elf, "backtrace", *options, *saving, board=[*board, "--gap", 20011])
    listing = json.loads(live.stdout)
    tasks = {task["name"]: task for task in listing["tasks"]}
    assert (tasks["once"]["state"], tasks["blink#2"]["state"]) == ("ended", "not started")
    for task, lock, owner in ("left", "LOCK_B", "right"), ("right", "LOCK_A", "left"):
        wait = tasks[task]["waits_for"]
        assert (wait["kind"], wait["name"], wait["owner"]) == ("mutex", f"tasks::{lock}", owner)
        assert awaits(tasks[task])[1:3] == [
            ("tasks::take_both", line_of("second lock")),
            (f"tasks::{task}", line_of(f"{task} waits")),
        ]
    assert [sorted(cycle["tasks"]) for cycle in listing["deadlocks"]] == [["left", "right"]]

    busy = [tasks[name] for name in ("dsp", "blink#0", "blink#1")]
    assert sorted(task["state"] for task in busy) == ["ready", "ready", "running"]
    for task in busy:
        if task["state"] == "ready":
            assert awaits(task)[1] == ("tasks::yield_now", line_of("yields"))
        else:
            assert task["frames"][0]["address"] == listing["frames"][0]["address"]

    dumped = fpprof("backtrace", "--elf", elf, "--dump", tmp_path / "core", *options)
    assert json.loads(dumped.stdout)["tasks"] == listing["tasks"]


def test_tasks_whose_poll_functions_the_compiler_has_merged_keep_their_names(monkeypatch):
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    flags = ["-O", "-Clto=fat", "-Zlocation-detail=none", "--cfg=twins"]
    elf = rust.build("m4f", flags, program="tasks.rs", crates=CRATES)
    assert len({at for name, at in symbols(elf).items() if "TaskStorage" in name}) == 1
    stacks = sample(elf, 150, board=["--gap", 3001]).stacks
    assert_share(share(stacks, "[task tick]"), 0.2, 150)
    assert_share(share(stacks, "[task tock]"), 0.75, 150)


def test_wall_has_each_spawned_task_once_in_every_sample(tmp_path):
    elf, board = build("m0-small")
    saving = ["--save", tmp_path / "run"]
    stacks = sample(elf, 100, "--wall", *saving, board=[*board, "--gap", 20011]).stacks
    totals = Counter(stack[0] for stack in stacks.elements())
    assert [totals[f"[task {name}]"] for name in ("dsp", "left", "right")] == [100, 100, 100]
    lock = "embassy_sync::mutex::lock::{{closure}}"
    assert stacks["[task left]", "tasks::left", "tasks::take_both", lock, "[waiting]"] >= 98
    ready = sum(n for stack, n in stacks.items() if stack[0] + stack[-1] == "[task dsp][ready]")
    assert_share(ready / 100, 0.6, 100)
    renamed = fpprof("report", tmp_path / "run", "--elf", elf, "--no-inline").stdout
    assert parse_folded(renamed) == stacks


def awaits_in_turn(recording, task):
    """For each halt, the functions at whose `.await` the task stood; None if it was not waiting."""
    contexts, found = [], []
    for line in recording.read_text().splitlines():
        if line.startswith("raw "):
            contexts.append(json.loads(line[line.index("{"):]) if "{" in line else {})
        elif line.startswith("s "):
            context = contexts[int(line.split()[1])]
            if context.get("state") not in ("ready", "waiting"):
                found.append(None)
            elif context["task"]["name"] == task:
                found[-1] = [frame["name"] for frame in context.get("awaits", [])]
    return found


@pytest.mark.parametrize("name", BUILDS)
def test_wall_has_the_chain_of_the_very_halt_and_adds_no_wait_to_it(tmp_path, name):
    elf, board = build(name, "--cfg=places")
    board += ["--boot", 20000, "--gap", {"m0-small": 8009, "m4f-debug": 90001}.get(name, 3301)]
    result = sample(elf, 450, "--wall", "--save", tmp_path / "run", board=board)
    halts = [halt for halt in result.report["halts"] if halt["requested"]]
    assert "wrapped" not in str(halts[:40])
    seen, lost = Counter(), Counter()
    for halt, chain in zip(halts, awaits_in_turn(tmp_path / "run", "walker"), strict=True):
        if sees := re.search(r"\d(plain|wrapped|pinned|boxed)4sees", str(halt["stack"])):
            (seen if chain else lost)[sees[1]] += 1
            whole = ["tasks::yield_now", f"tasks::{sees[1]}::wait", "tasks::walker"]
            assert chain == [] or chain[1:] == whole
    assert len(seen) == 4 and min(seen.values()) > 10
    # Only its first sight tells where a boxed future is, and then the task is still counted.
    assert lost <= Counter(boxed=1)
    truncated = result.stacks["[task walker]", "[truncated]", "[ready]"]
    assert lost["boxed"] <= truncated <= 1

    nested = sample(elf, 100, "--interrupts", "nested", board=board).report["halts"]
    assert median(halt["waits"] for halt in halts) <= median(halt["waits"] for halt in nested)
