"""Help, suggestions and colour."""

import re

import pytest
from harness.help import commands, examples, help_text, options
from harness.paths import FPPROF
from harness.run import fpprof
from harness.terminal import on_terminal


def test_every_command_has_help_that_fits_a_terminal():
    assert {"sample", "report", "list"} <= set(commands())
    for command in commands():
        text = help_text(command)
        assert fpprof("help", command).stdout == text
        assert [line for line in text.splitlines() if len(line) > 80] == []


def test_examples_use_their_command_and_its_options():
    for command in commands():
        for example in examples(command):
            assert f"fpprof {command}" in example
            assert set(re.findall(r" (--[\w-]+)", example)) <= options(command), example


@pytest.mark.parametrize(
    "typed, meant",
    [
        ("smaple", "sample"),
        ("tpo", "top"),
        ("record", "sample"),
        ("back", "backtrace"),
        ("version", "--version"),
        ("help reprot", "report"),
        ("sample --duraton=1s", "--duration"),
        ("sample -elf app.elf", "--elf"),
        ("sample --openocd-conf x", "--openocd-config"),
        ("sample --mode HALT", "halt"),
        ("sample --unwind drawf", "dwarf"),
        ("list --format jsno", "json"),
        ("frobnicate", None),
        ("list --frobnicate", None),
        ("list --format svg", None),
        ("x" * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_slip_gets_a_suggestion_and_nonsense_none(typed, meant):
    result = fpprof(*typed.split(), status=2)
    assert re.findall(r"did you mean '(.*)'", result.stderr) == ([meant] if meant else [])
    assert "hint: " in result.stderr and result.stdout == ""


@pytest.mark.parametrize("arguments", [["--help"], ["report", "--format", "table", "a.folded"]])
def test_colour_is_only_for_a_terminal_that_wants_it(arguments, tmp_path):
    (tmp_path / "a.folded").write_text("main;work 3\n")
    command = [FPPROF, *arguments]
    assert "\033[" in on_terminal(command, cwd=tmp_path)
    assert "\033" not in on_terminal(command, cwd=tmp_path, NO_COLOR="1")
    assert "\033" not in on_terminal(command, cwd=tmp_path, TERM="dumb")
    assert "\033" not in fpprof(*arguments, cwd=tmp_path).stdout
