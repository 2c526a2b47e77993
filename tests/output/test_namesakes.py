"""Different functions of one name. Each runs a loop whose length tells which it is."""

import json
import re

import pytest
from harness.counts import count, function_rows
from harness.remote import on_qemu, qemu_firmware
from harness.run import fpprof

FILES = "main.cpp", "uart/uart.c", "uart/port.c", "spi/spi.c", "spi/port.c"
TURNS = {
    "init (uart.c)": 1000,
    "init (spi.c)": 2000,
    "poll (uart/port.c)": 3000,
    "poll (spi/port.c)": 4000,
    "filter(int)": 2 * 5000,
    "filter(float)": 6000,
    "copied": 2 * 100,
    "inlined": 2 * 50,
}
SCALES = {
    "gcc": {"scale (main.cpp:18)": 7000, "scale (main.cpp:23)": 8000},
    "clang": {"scale(int)": 7000, "scale(float)": 8000},
}


def firmware(**options):
    return qemu_firmware([f"namesakes/{name}" for name in FILES], **options)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("namesakes") / "run.fpprof"
    count(firmware(), "--save", path)
    return path


def column(markdown, heading):
    """Of the first table, by each row's last cell."""
    block = next(text for text in markdown.replace("\\", "").split("\n\n") if text.startswith("|"))
    headings, _, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
    return {row[-1]: row[headings.index(heading)].replace(",", "") for row in rows}


def turns(markdown, heading="Instructions"):
    costs = {name: int(cost) for name, cost in column(markdown, heading).items() if cost != "-"}
    return {name: round(cost / 2, -2) for name, cost in costs.items() if cost >= 200}


def report(path, form, *options):
    return fpprof("report", path, "--format", form, *options).stdout


@pytest.mark.parametrize("compiler", SCALES)
def test_each_has_a_row_and_copies_share_one_live_and_from_a_recording(compiler, tmp_path):
    elf, path = firmware(compiler=compiler), tmp_path / "run.fpprof"
    live = count(elf, "--save", path, "--format", "markdown").stdout
    assert turns(live).items() >= (TURNS | SCALES[compiler]).items()
    calls = column(live, "Calls")
    assert (calls["filter(int)"], calls["filter(float)"], calls["copied"]) == ("2", "1", "2")
    assert report(path, "markdown") == live == report(path, "markdown", "--elf", elf)


def test_overloads_need_no_debug_information():
    rows = turns(count(firmware(debug=False), "--format", "markdown").stdout)
    assert (rows["filter(int)"], rows["filter(float)"], rows["copied"]) == (10000, 6000, 200)


def test_each_has_a_box(recording):
    labels = re.findall("data-label='(.*?)'", report(recording, "svg"))
    assert set(labels) >= {*TURNS, *SCALES["gcc"]}
    assert labels.count("filter(int)") == 1


def test_a_filter_changes_no_label(recording):
    assert turns(report(recording, "markdown", "--focus", "uart_start"))["init (uart.c)"] == 1000
    assert turns(report(recording, "markdown", "--time", "0s.."))["init (uart.c)"] == 1000


@pytest.mark.parametrize("name, passes", [("init (spi.c)", 1), ("filter(int)", 2), ("filter", 3)])
def test_a_pass_can_be_of_one(name, passes):
    run = json.loads(count(firmware(), "--call", name, "--format", "json").stdout)["run"]
    assert run["passes"] == passes


def test_programs_get_the_same_as_from_a_recording_without_definitions(recording, tmp_path):
    older = tmp_path / "older.fpprof"
    older.write_text(re.sub(r',"definition":\{.*?\}', "", recording.read_text()))
    for form in "folded", "json", "speedscope":
        assert report(recording, form) == report(older, form)
    assert function_rows(report(recording, "json"))["filter"]["calls"] == 3
    assert turns(report(older, "markdown"))["init"] == 3000
    assert "init" not in fpprof("diff", older, recording).stdout


def test_a_header_that_a_library_saw_elsewhere_has_the_same_functions(recording, tmp_path):
    elsewhere = tmp_path / "elsewhere.fpprof"
    elsewhere.write_text(recording.read_text().replace("/turns.h", "/vendor/turns.h"))
    rows = turns(report(recording, "markdown", elsewhere))
    assert (rows["copied"], rows["init (uart.c)"]) == (400, 2000)


def test_a_function_that_moved_between_two_builds_stays_one(recording, tmp_path):
    moved = tmp_path / "moved.fpprof"
    text = recording.read_text().replace("/turns.h", "/moved.h")
    moved.write_text(re.sub('"elf_id":".*?"', '"elf_id":"other"', text))
    rows = turns(report(recording, "markdown", moved))
    assert (rows["copied"], rows["init"]) == (400, 6000)


def test_callers_are_of_the_chosen_one(recording):
    def callers(name):
        return turns(report(recording, "markdown", "--callers", name))

    assert callers("init (spi.c)") == {"spi_start": 2000}
    assert callers("filter(float)") == {"main": 6000}
    assert callers("init") == {"uart_start": 1000, "spi_start": 2000}
    chosen = json.loads(report(recording, "json", "--callers", "poll (uart/port.c)"))
    assert [row["name"] for row in chosen["callers"]] == ["uart_port"]
    assert json.loads(report(recording, "json", "--callers", "init"))["names"] == ["init"]


def annotate(recording, name, **options):
    return fpprof("annotate", recording, name, "--elf", firmware(), "--format", "json", **options)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("init (spi.c)", 2000),
        ("init (uart/uart.c:3)", 1000),
        ("poll (spi/port.c)", 4000),
        ("scale (main.cpp:23)", 8000),
        ("filter(int)", 10000),
        ("_Z6filterf", 6000),
        ("copied", 200),
    ],
)
def test_annotate_takes_one(recording, name, expected):
    function = json.loads(annotate(recording, name).stdout)["function"]
    assert round(function["self"] / 2, -2) == expected


def test_annotate_lists_the_choices(recording):
    assert "\n  init (uart.c)\n  init (spi.c)\n" in annotate(recording, "init", status=2).stderr
    assert "no function called" in annotate(recording, "init (i2c.c)", status=2).stderr


def test_a_trace_counts_each():
    table = on_qemu("trace", firmware(), "--format", "markdown").stdout
    assert turns(table, "Max").items() >= {"init (spi.c)": 2000, "filter(int)": 5000}.items()
    row = function_rows(on_qemu("trace", firmware(), "--format", "json").stdout)["filter"]
    assert (row["calls"], row["least"] // 1000, row["greatest"] // 1000) == (3, 10, 12)


def test_stack_paths_tell_them_apart():
    tasks = ["--task", "uart_start", "--task", "spi_start"]
    options = ["--elf", firmware(opt="-O0"), "--assume", "init=500"]
    text = fpprof("stack", "--static", *options, *tasks).stdout
    assert re.search(r"uart_start \d+ > init \(uart\.c\)", text)
    assert re.search(r"spi_start \d+ > init \(spi\.c\)", text)
