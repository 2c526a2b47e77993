"""The formats that keep time: Firefox Profiler's and speedscope's."""

import itertools
import json
import re
from collections import Counter

import pytest
from harness.firefox import RUNS, Profile, rows_of
from harness.paths import ROOT
from harness.profiles import HOSTILE_NAMES, write_folded, write_recording
from harness.run import fpprof, parse_folded

V4 = ROOT / "tests/recordings/v4.fpprof"
IDLE, WORK, TICK = "[task IDLE];idle", "[task net];net;send", "[interrupt];SysTick;tick"


def report(source, folder, *options):
    fpprof("report", source, "-o", folder / "run.json.gz", *options)
    return Profile(folder / "run.json.gz")


def drawn(samples):
    """The spans for which a stack chart shows a stack, in milliseconds."""
    runs = [next(same) for _, same in itertools.groupby(samples, lambda sample: sample.stack)]
    pairs = zip(runs, runs[1:])
    return [(round(a.milliseconds, 3), round(b.milliseconds, 3)) for a, b in pairs if a.stack]


def speedscope_lanes(source, *options):
    """For each lane, the start and the length in milliseconds of each sample, and its stack."""
    document = json.loads(fpprof("report", source, "--format", "speedscope", *options).stdout)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    lanes = []
    for lane in document["profiles"]:
        assert lane["unit"] == "microseconds"
        lengths = [weight / 1000 for weight in lane["weights"]]
        stacks = [";".join(names[i] for i in stack) for stack in lane["samples"]]
        rows = zip(itertools.accumulate([0, *lengths]), lengths, stacks)
        lanes.append([row for row in rows if row[2]])
    return lanes


@pytest.mark.parametrize("mode", ["recording", "count", "passes"])
def test_all_tracks_together_are_the_profile_also_from_its_recording(tmp_path, mode):
    live, folded, saved = (tmp_path / name for name in ("live.json.gz", "a.folded", "a.fpprof"))
    RUNS[mode]("-o", live, "-o", folded, "--save", saved)
    assert Profile(live).stacks() == parse_folded(folded.read_text())
    assert report(saved, tmp_path).text == Profile(live).text


def test_a_task_and_a_handler_each_have_a_track_that_shows_when_they_ran(tmp_path):
    events = [WORK] * 3 + [TICK] + [IDLE] * 4 + [WORK, f"{WORK};{TICK}"]
    tracks = report(write_recording(tmp_path / "in", events), tmp_path).tracks
    assert {name: drawn(samples) for (_, name), samples in tracks.items()} == {
        "[core 0]": [],
        "[task IDLE]": [(5, 9)],
        "[task net]": [(1, 4), (9, 10)],
        "[interrupt] SysTick": [(4, 5), (10, 11)],
    }
    busy = {name: sum(row.busy_nanoseconds for row in rows) for (_, name), rows in tracks.items()}
    assert [round(nanoseconds / 1e6, 3) for nanoseconds in busy.values()] == [0, 0, 4, 2]


def test_each_core_has_its_own_load_over_time(tmp_path):
    first = [WORK] * 100 + [WORK, IDLE, IDLE, IDLE, IDLE] * 20
    events = [event for stack in first for event in (f"[core 0];{stack}", f"[core 1];{IDLE}")]
    profile = report(write_recording(tmp_path / "in", events), tmp_path)
    times, loads = zip(*profile.loads(0))
    assert times == (1.001, *range(51, 402, 50))
    assert loads == pytest.approx([1] * 5 + [0.2] * 4)
    assert {load for _, load in profile.loads(1)} == {0}
    assert drawn(profile.tracks["1", "[task IDLE]"]) == [(2, 402)]


def test_a_filter_leaves_gaps_and_the_load_and_no_trace_of_what_it_hid(tmp_path):
    path = write_recording(tmp_path / "in", ([WORK] * 10 + [TICK] * 5 + [IDLE] * 10) * 4)
    filters = ["--ignore", "SysTick", "--hide", "^send$", "--no-idle"]
    whole, part = report(path, tmp_path), report(path, tmp_path, *filters)
    assert part.stacks() == {("[task net]", "net"): 40}
    assert drawn(part.tracks["0", "[task net]"]) == [(1, 11), (26, 36), (51, 61), (76, 86)]
    assert part.loads() == whole.loads() and part.loads()[-1][1] == 0.6
    assert not re.search("SysTick|send", part.text)
    (lane,) = speedscope_lanes(path, *filters)
    assert [(start, length) for start, length, _ in lane[10::10]] == [(26, 1), (51, 1), (76, 1)]
    span = report(path, tmp_path, "--time", "50ms..70ms")
    assert drawn(span.tracks["0", "[task net]"]) == [(1, 11)]


def test_no_load_is_drawn_where_sleep_cannot_be_seen(tmp_path):
    recording = write_recording(tmp_path / "in", [WORK, IDLE], sleep_visible=False)
    assert report(recording, tmp_path).json["counters"] == []


def test_passes_are_markers(tmp_path):
    markers = rows_of(report(V4, tmp_path).json["threads"][0]["markers"])
    assert [(row["startTime"], row["endTime"], row["data"].get("cost")) for row in markers] == [
        (5, 35, 1200),
        (35, 75, None),
        (76, 79, 1000),
    ]


def test_frames_have_their_lines_and_what_they_are_inlined_into(tmp_path):
    profile = report(V4, tmp_path)
    tables, strings = profile.tables, profile.strings
    frames = set()
    for frame in tables["frameTable"]:
        source, symbol = tables["funcTable"][frame["func"]]["source"], frame["nativeSymbol"]
        if source is not None:
            place = f"{strings[tables['sources'][source]['filename']]}:{frame['line']}"
            outer = symbol is not None and strings[tables["nativeSymbols"][symbol]["name"]]
            frames.add((profile.name_of(frame), place, frame["inlineDepth"], outer))
    assert frames == {
        ("send", "net.c:21", 0, False),
        ("crc_step", "crc.h:7", 1, "send"),
        ("send", "net.c:22", 0, False),
        ("SysTick_Handler", "tick.c:5", 0, False),
    }
    assert "crc" not in report(V4, tmp_path, "--no-inline").text


def test_the_file_tells_nothing_of_the_host_or_the_probe(tmp_path):
    text = V4.read_text().replace("virtual probe", "probe E6614C31")
    text = text.replace("build/app", "/srv/secret/app").replace("src/crc", "/srv/secret/crc")
    text = text.replace("src/net.c", "/home/alice/x.c")
    text = text.replace("src/tick.c", "C:\\\\Users\\\\alice\\\\drivers\\\\x.c")
    text = text.replace('"crc_step"', '"each<(lambda at /home/alice/app.cc:3:5)>"')
    (tmp_path / "in").write_text(text)
    profile = report(tmp_path / "in", tmp_path)
    assert not re.search("secret|alice|E6614C31|0123abcd", profile.text)
    assert {"x.c", "drivers/x.c", "each<(lambda at app.cc:3:5)>"} <= set(profile.strings)


def test_source_text_is_embedded_only_if_asked_and_only_from_source_files(tmp_path):
    (tmp_path / "net.c").write_bytes(b"".join(b"line %d\r\n" % n for n in range(1, 31)))
    (tmp_path / "id_rsa").write_text("a key\n" * 9)
    text = V4.read_text().replace("src/net.c", f"{tmp_path}/net.c")
    (tmp_path / "in").write_text(text.replace("src/crc.h", f"{tmp_path}/id_rsa"))
    assert "line 1" not in report(tmp_path / "in", tmp_path).text
    sources = report(tmp_path / "in", tmp_path, "--embed-source").tables["sources"]
    lines = "\n".join(f"line {n}" for n in range(1, 31))
    assert [source["content"] for source in sources] == [lines, None, None]


def test_a_folded_file_keeps_its_names_and_counts(tmp_path):
    counts = {f"main;{name}": 0.25 + i for i, name in enumerate(HOSTILE_NAMES)}
    stacks = report(write_folded(tmp_path / "in", counts), tmp_path).stacks()
    assert stacks == {tuple(stack.split(";")): count for stack, count in counts.items()}


def test_speedscope_has_each_core_in_time(tmp_path):
    samples = ["[core 0];b", "[core 1];x", "[core 0];a;c", "[core 1];y"]
    assert speedscope_lanes(write_recording(tmp_path / "in", samples)) == [
        [(0, 2, "[core 0];b"), (2, 2, "[core 0];a;c")],
        [(0, 2, "[core 1];x"), (2, 2, "[core 1];y")],
    ]


def test_speedscope_has_a_count_in_its_virtual_time(tmp_path):
    RUNS["count"]("--save", tmp_path / "run")
    (lane,) = speedscope_lanes(tmp_path / "run")
    assert sum(length for _, length, _ in lane) == pytest.approx(250)


def test_time_with_no_samples_is_blank_and_charged_to_no_function(tmp_path):
    path = write_recording(tmp_path / "in", ["a"] * 10 + ["b"] * 10, sleep_visible=False)
    path.write_text(path.read_text().replace("s 1 1000", "s 1 490000", 1))
    (lane,) = speedscope_lanes(path)
    assert Counter((length, stack) for _, length, stack in lane) == {(1, "a"): 10, (1, "b"): 10}
    assert lane[10][0] == 500
    assert drawn(report(path, tmp_path).tracks["0", "[core 0]"]) == [(1, 11), (500, 510)]
