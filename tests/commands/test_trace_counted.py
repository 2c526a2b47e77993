"""`trace --qemu` on firmware with no hooks."""

import json
from collections import defaultdict

from harness import rtos
from harness.counts import function_rows
from harness.remote import MACHINE, on_qemu, qemu_firmware


def trace(elf, folder, *arguments):
    """The rows, and on each track the calls as (stack, duration)."""
    table, timeline = folder / "calls.json", folder / "calls.trace.json"
    on_qemu("trace", elf, "-o", table, "-o", timeline, *arguments)
    names, stacks, calls = {}, defaultdict(list), defaultdict(list)
    for event in json.loads(timeline.read_text())["traceEvents"]:
        stack = stacks[event["tid"]]
        if event["name"] == "thread_name":
            names[event["tid"]] = event["args"]["name"]
        elif event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            path = ";".join(call["name"] for call in stack)
            begin = stack.pop()
            assert begin["name"] == event["name"]
            calls[names[event["tid"]]].append((path, event["ts"] - begin["ts"]))
    assert not any(stacks.values())
    return function_rows(table.read_text()), calls


def test_every_call_is_counted_and_timed_with_its_interrupts_apart(tmp_path):
    rows, tracks = trace(qemu_firmware("count/known.S"), tmp_path)
    columns = ("calls", "timed_calls", "least", "greatest")
    expected = {
        "spin": (3, 3, 202, 202),
        "recurse": (3, 3, 4, 14),
        "interrupted": (1, 1, 10, 10),
        "IRQ0_Handler": (1, 1, 10, 10),
        "passed_over": (1, 0, None, None),
    }
    assert {name: tuple(rows[name][key] for key in columns) for name in expected} == expected
    assert ("IRQ0_Handler;IRQ1_Handler;leaf", 2) in tracks["interrupts"]
    assert ("Reset_Handler;main;interrupted", 10 + 10 + 3 + 1) in tracks["thread"]
    assert ("coroutine;leaf", 2) in tracks["thread 2"]


def test_each_task_has_a_track_and_events_end_the_run(tmp_path):
    rows, tracks = trace(rtos.build("rtos/shares.c", MACHINE), tmp_path, "--events", 2000)
    assert 1000 <= sum(row["calls"] for row in rows.values()) <= 1001
    for task in ("control", "radio", "logger"):
        assert f"{task}_task;spin" in dict(tracks[task])
    assert (rows["spin"]["least"], rows["spin"]["greatest"]) == (4 * 1000 + 1, 4 * 20000 + 1)
