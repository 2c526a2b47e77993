"""Reads the backtrace of a stack that has overflowed."""

import re


def parts(text):
    """The physical frames' addresses before the gap and after it."""
    halves = [*text.split("frames may be missing here\n"), ""][:2]
    rows = [re.findall(r"^#\d+ (0x[0-9a-f]{8}) (\S+)", half, re.M) for half in halves]
    return [
        [int(row[0], 16) for row, before in zip(half, [("", ""), *half])
         if row[0] != before[0] or row[1] == before[1]]
        for half in rows
    ]


def assert_outer_part(shown, truth, missing=4):
    assert shown and shown == truth[-len(shown):]
    assert len(truth) - len(shown) <= missing


def diagnosis(text):
    return re.findall(r"stack overflow on the (.*)\.$", text, re.M)


def shadow_stack(result):
    stack = result.report["halts"][-1]["stack"]
    return [frame["address"] & ~1 for frame in stack]
