"""Checks on tasks, for every test kernel. In their programs, only the task NAME runs NAME_task."""

from collections import Counter
from typing import Any, Iterable

from .board import Report, Stack

# Of rtos/deadlock.c: each task's state, and the kind, name and owner of what it waits for.
DEADLOCK = {
    "left": ("blocked", "mutex", "lock_b", "right"),
    "right": ("blocked", "mutex", "lock_a", "left"),
    "bystander": ("blocked", "mutex", "lock_a", "left"),
    "reader": ("blocked", "queue", "radio.mailboxes[2]", None),
    "sleeper": ("delayed",),
    "paused": ("suspended",),
    "busy": ("running",),
}


def roots_by_task(stacks: Iterable[Stack]) -> dict[str, set[str]]:
    """For each task, the names in the roots that its function stands on."""
    roots: dict[str, set[str]] = {}
    for stack in stacks:
        for function in stack[1:]:
            if function.endswith("_task"):
                name = stack[0].removeprefix("[task ").removesuffix("]")
                roots.setdefault(function.removesuffix("_task"), set()).add(name)
    return roots


def assert_right_tasks(stacks: Iterable[Stack], unsure: Iterable[str] = ()) -> None:
    stacks = list(stacks)
    assert not any(stack[0].endswith("_task") for stack in stacks)
    for name, roots in roots_by_task(stacks).items():
        assert roots <= {name, *unsure}, name


def count(stacks: Counter[Stack], *frames: str) -> int:
    return sum(weight for stack, weight in stacks.items() if set(frames) <= set(stack))


def mean(halts: list[dict[str, Any]], key: str) -> float:
    return float(sum(halt[key] for halt in halts) / len(halts))


def state_of(task: dict[str, Any]) -> tuple[Any, ...]:
    """Of a task in a backtrace's JSON, as in DEADLOCK."""
    wait = task["waits_for"]
    return (task["state"], *((wait["kind"], wait["name"], wait["owner"]) if wait else ()))


def addresses(task: dict[str, Any]) -> list[int]:
    return [frame["address"] for frame in task["frames"] if not frame["inlined"]]


def last_stacks(report: Report) -> dict[str, list[int]]:
    """Each task's true addresses at the last halt, or when it last entered a followed exception."""
    halt = report["halts"][-1]
    moments = [entry for entry in report["entries"] if entry["cycle"] <= halt["cycle"]] + [halt]
    stacks = {}
    for moment in moments:
        frames = [frame for frame in moment["stack"] if not frame["exception"]]
        for function in (frame["function"] or "" for frame in frames):
            if function.endswith("_task") or function == "prvIdleTask":
                name = "IDLE" if function == "prvIdleTask" else function.removesuffix("_task")
                stacks[name] = [frame["address"] for frame in frames]
    return stacks
