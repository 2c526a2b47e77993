"""Tables, pprof, and what every output does with strange names."""

import html
import json
import os
import pty
import re
from collections import Counter

import pytest
from harness.paths import ROOT
from harness.profiles import HOSTILE_NAMES, write_folded, write_recording
from harness.run import ENVIRONMENT, fpprof, parse_folded, run

RECORDING = ROOT / "tests/recordings/v1.fpprof"
RTOS = {
    "[task net];net;send;send": 20,
    "[task net];net": 10,
    "[task IDLE];idle": 15,
    "[task IDLE];idle;[sleep]": 40,
    "[interrupt];SysTick;tick": 10,
    "[interrupt];SysTick;[interrupt];UART": 5,
}


def table_of(path, *options):
    return json.loads(fpprof("report", path, "--format", "json", *options).stdout)


def shares(rows):
    return {row["name"]: (row["self"], row["total"]) for row in rows}


def test_table_has_functions_interrupts_tasks_and_the_load(tmp_path):
    path = write_recording(tmp_path / "in", Counter(RTOS).elements())
    table = table_of(path)
    assert table["run"]["cpu_load_percent"] == pytest.approx(45)
    assert shares(table["functions"]) == {
        "[sleep]": (40, 40),
        "send": (20, 20),
        "idle": (15, 55),
        "net": (10, 30),
        "tick": (10, 10),
        "UART": (5, 5),
        "SysTick": (0, 15),
    }
    assert shares(table["interrupts"]) == {"SysTick": (10, 15), "UART": (5, 5)}
    assert table["interrupts"][0]["self_seconds"] == pytest.approx(0.010)
    assert shares(table["tasks"]) == {"[task net]": (30, 30), "[task IDLE]": (15, 55)}

    text = fpprof("report", path, "--format", "table").stdout
    assert text.startswith("app.elf: 100 samples in 100 ms, CPU load 45.0%\n")
    assert re.search(r"^20\.0% +20\.0% +20 +20\.0 ms +send$", text, re.MULTILINE)
    marked = [line.split("  ")[-1] for line in text.splitlines() if "idle)" in line]
    assert marked == ["idle (idle)", "[task IDLE] (idle)"]


def test_no_load_is_claimed_where_sleep_cannot_be_seen(tmp_path):
    recording = write_recording(tmp_path / "run", ["main"], sleep_visible=False)
    for path in recording, write_folded(tmp_path / "in", {"main": 1}):
        assert table_of(path)["run"]["cpu_load_percent"] is None


def test_lines():
    rows = table_of(RECORDING, "--lines")["lines"]
    assert [(row["name"], row["file"], row["line"], row["self"]) for row in rows] == [
        ("crc_step", "src/crc.h", 7, 3),
        ("SysTick_Handler", "src/tick.c", 5, 1),
        ("send", "src/net.c", 22, 1),
    ]
    merged = table_of(RECORDING, "--lines", "--no-inline")["lines"][0]
    assert (merged["name"], merged["line"], merged["self"]) == ("send", 21, 3)


def test_paths_are_shown_from_the_current_folder(tmp_path):
    text = RECORDING.read_text().replace("src/crc", f"{tmp_path}/src/crc")
    text = text.replace("src/net", f"{tmp_path}-2/net")
    table = fpprof("report", "--format", "table", "--lines", input=text, cwd=tmp_path).stdout
    assert " src/crc.h:7\n" in table and f" {tmp_path}-2/net.c:22\n" in table


def test_a_huge_flame_graph_keeps_its_widest_frames(tmp_path):
    counts = {**{f"a{i % 100};b{i}": 1 for i in range(21000)}, "z;wide": 2}
    svg = fpprof("report", write_folded(tmp_path / "in", counts), "--format", "svg").stdout
    assert svg.count("<title>") == 20000 and "<title>wide (2 samples" in svg


def go_pprof(folder, source, *options):
    fpprof("report", source, "-o", folder / "out.pb.gz")
    environment = {**ENVIRONMENT, "HOME": str(folder)}
    return run(["go", "tool", "pprof", *options, folder / "out.pb.gz"], env=environment).stdout


def pprof_stacks(folder, source):
    stacks = Counter()
    for trace in re.split(r"^-+\+-+\n", go_pprof(folder, source, "-traces"), flags=re.M)[1:-1]:
        count, frames = trace.split(maxsplit=1)
        names = [line.strip().removesuffix(" (inline)") for line in frames.splitlines()]
        stacks[tuple(reversed(names))] += int(count)
    return stacks


def test_pprof_reads_the_same_stacks(tmp_path):
    hostile = write_recording(tmp_path / "in", [f"main;{name}" for name in HOSTILE_NAMES])
    for source in RECORDING, hostile:
        assert pprof_stacks(tmp_path, source) == parse_folded(fpprof("report", source).stdout)


def test_pprof_has_lines_inlines_and_the_firmware(tmp_path):
    top = go_pprof(tmp_path, RECORDING, "-top", "-lines")
    assert re.search(r" 3 .* crc_step src/crc.h:7 \(inline\)", top)
    assert "File: app.elf" in top and "Build ID: 0123abcd" in top and "Duration: 80ms" in top


def test_pprof_keeps_fractions(tmp_path):
    source = write_folded(tmp_path / "in", {"a": 0.25, "b": 2})
    assert pprof_stacks(tmp_path, source) == {("a",): 250, ("b",): 2000}


@pytest.mark.parametrize("command", ["report", "diff"])
def test_names_stay_text_in_markdown(tmp_path, command):
    path = write_folded(tmp_path / "in", {name: 9000 for name in HOSTILE_NAMES})
    arguments = [path] if command == "report" else [path, path, "--all", "--shares"]
    markdown = fpprof(command, *arguments, "--format", "markdown").stdout
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
    page = run(["cmark-gfm", "--unsafe", *extensions], input=markdown).stdout
    assert set(re.findall(r"<(\w+)", page)) == {"p", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(HOSTILE_NAMES) <= {html.unescape(cell) for cell in re.findall(r">(.*)</td>", page)}


@pytest.mark.parametrize("name", ["folded", "table", "markdown", "json", "svg", "speedscope"])
def test_control_characters_reach_no_output(tmp_path, name):
    path = write_recording(tmp_path / "in", ["a\x1b[2Jb\x9bc\nd\u202ee"], elf="\x1b]0;x\x07")
    text = fpprof("report", path, "--format", name).stdout
    assert "a\ufffd[2Jb\ufffdc\ufffdd\ufffde" in text.replace("\\[", "[")
    assert not re.search("[\x1b\x07\x9b\u202e]|u001b", text, re.IGNORECASE)


@pytest.mark.parametrize(
    "environment, coloured",
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(tmp_path, environment, coloured):
    base = write_folded(tmp_path / "base", {"a": 5000, "b": 5000})
    new = write_folded(tmp_path / "new", {"a": 6000, "b": 4000})
    environment = {**ENVIRONMENT, "TERM": "xterm", "NO_COLOR": "", **environment}
    ours, theirs = pty.openpty()
    fpprof("diff", base, new, "--shares", status=1, stdout=theirs, env=environment)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        text = b""
        while b"independent" not in text:
            text += terminal.read(4096)
    assert (b"\x1b[31mregression" in text, b"\x1b" in text) == (coloured, coloured)
    assert "\x1b" not in fpprof("diff", base, new, "--shares", status=1, env=environment).stdout


def test_names_are_short_for_people_and_whole_for_programs(tmp_path):
    name = "<app::uart::Uart<T> as embedded_io::Write>::write_all"
    path = write_folded(tmp_path / "in", {name: 1})
    assert fpprof("report", path, "--format", "table").stdout.endswith("  Uart::write_all\n")
    graph = html.unescape(fpprof("report", path, "--format", "svg").stdout)
    assert ">Uart::write_all 100.0%</text>" in graph and f"<title>{name} (" in graph
    assert table_of(path)["functions"][0]["name"] == name
