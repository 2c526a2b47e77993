"""What tables and flame graphs leave out for people, and keep for programs."""

import json
import re

import pytest
from harness.counts import count, function_rows
from harness.paths import FIRMWARE
from harness.profiles import write_folded
from harness.remote import qemu_firmware
from harness.run import fpprof, parse_folded

SOURCE = "count/algorithms.cpp"


def record(folder, rounds):
    path = folder / f"{rounds}.fpprof"
    count(qemu_firmware(SOURCE, f"ROUNDS={rounds}"), "--save", path)
    return path


@pytest.fixture(scope="module")
def algorithms(tmp_path_factory):
    return record(tmp_path_factory.mktemp("algorithms"), 8)


def report(path, form, *options):
    return fpprof("report", path, "--format", form, *options).stdout


def tables(path, *options):
    """The rows of each table in Markdown, with a key for each heading."""
    found = []
    for block in report(path, "markdown", *options).replace("\\", "").split("\n\n"):
        if block.startswith("|"):
            headings, _, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
            found.append([dict(zip(headings, row)) for row in rows])
    return found


def instructions(path, *options):
    rows = tables(path, *options)[0]
    return {row["Function"]: int(row["Instructions"].replace(",", "")) for row in rows}


def test_helpers_and_lambdas_count_as_the_function_that_they_are_inlined_into(algorithms):
    shown, whole = instructions(algorithms), function_rows(report(algorithms, "json"))
    assert next(iter(shown)) == "checksum"
    for name in "checksum", "peak":
        row = whole[f"app::dsp::{name}"]
        assert shown[name] == row["total"] > 2 * row["self"]
    for text in str(shown), report(algorithms, "svg"):
        assert not re.search("accumulate|max_element|less_iter|lambda", text)


def test_their_time_goes_to_the_users_lines(algorithms):
    source = (FIRMWARE / SOURCE).read_text().splitlines()
    _, lines = tables(algorithms, "--lines")
    places = [(row["Function"], *row["Line"].split(":")) for row in lines]
    hot = [(name, source[int(line) - 1]) for name, file, line in places[:4] if SOURCE in file]
    for name, text in ("checksum", "accumulate"), ("checksum", "the lambda"), ("peak", "library"):
        assert any(name == function and text in line for function, line in hot)
    assert not any("/c++/" in file for _, file, _ in places)


def test_one_option_shows_every_frame_and_programs_always_get_them(algorithms):
    shown = instructions(algorithms, "--all-frames")
    assert shown["std::accumulate"] > 0 and shown["checksum::{lambda}"] > 0
    assert "std::accumulate&lt;" in report(algorithms, "svg", "--all-frames")
    for form in "folded", "json":
        text = report(algorithms, form)
        assert "std::accumulate<" in text and text == report(algorithms, form, "--all-frames")


@pytest.mark.parametrize("options", [[], ["--no-inline"]])
def test_an_inlined_idle_function_keeps_its_frame(algorithms, options):
    rows = instructions(algorithms, "--idle", "std::max_element<unsigned long*>", *options)
    assert rows["std::max_element (idle)"] > 2 * rows["peak"]


def test_options_take_the_names_that_tables_show():
    elf = qemu_firmware(SOURCE, "ROUNDS=8")
    run = json.loads(count(elf, "--call", "checksum", "--format", "json").stdout)["run"]
    assert (run["from"], run["passes"]) == ("checksum", 8)
    rows = function_rows(count(elf, "--idle", "peak", "--format", "json").stdout)
    assert rows["app::dsp::peak"]["self_idle"] > 0
    assert "--idle: 'operator()' fits" in count(elf, "--idle", "operator()", status=2).stderr


def test_diff_blames_the_users_function(algorithms, tmp_path):
    arguments = ["diff", algorithms, record(tmp_path, 16)]
    text = fpprof(*arguments, status=1).stdout
    assert "and checksum got slower" in text and "accumulate" not in text
    assert "std::accumulate" in fpprof(*arguments, "--all-frames", status=1).stdout
    assert "std::accumulate<" in fpprof(*arguments, "--format", "json", status=1).stdout


@pytest.fixture
def long_tail(tmp_path):
    """20 functions that matter, though each has under 1% of all the time, and 200 that do not."""
    counts = {f"main;hot{i}": 400 + i for i in range(20)} | {f"main;cold{i}": 5 for i in range(200)}
    return write_folded(tmp_path / "in", counts | {"main;[sleep]": 90_810})


def names(path, *options):
    return [row["Function"] for row in tables(path, *options)[0]]


def test_a_table_has_the_rows_that_matter_and_counts_the_rest(long_tail):
    assert names(long_tail) == ["[sleep]", *(f"hot{i}" for i in reversed(range(20))), "main"]
    assert "200 more rows, with 1.0% in all" in report(long_tail, "table")
    document = json.loads(report(long_tail, "json"))
    assert (len(document["functions"]), document["notes"]) == (222, [])


def test_top_sets_the_number_of_rows(long_tail):
    assert len(names(long_tail, "--top", "all")) == 222
    assert len(names(long_tail, "--top", 100)) == 100
    assert "more row" not in report(long_tail, "table", "--top", 222)
    assert re.search(r"hot19\n\n220 more rows", fpprof("report", long_tail, "--top", 2).stdout)
    assert list(function_rows(report(long_tail, "json", "--top", 2))) == ["[sleep]", "hot19"]
    heaviest = {("main", "[sleep]"): 90_810, ("main", "hot19"): 419}
    assert parse_folded(report(long_tail, "folded", "--top", 2)) == heaviest


@pytest.mark.parametrize("rows", ["0", "-1", "ten", ""])
def test_top_refuses_what_is_no_number_of_rows(long_tail, rows):
    assert "--top cannot be" in fpprof("report", long_tail, f"--top={rows}", status=2).stderr
