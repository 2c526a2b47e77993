"""Firefox Profiler's own loader finds our totals. `make test-firefox` runs this."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness.firefox import RUNS
from harness.paths import BUILD
from harness.run import ENVIRONMENT, TIMEOUT_SECONDS, parse_folded, run

NODE = os.environ.get("NODE", "node")
CLI = [NODE, BUILD / "firefox/node_modules/@firefox-devtools/profiler-cli/dist/profiler-cli.js"]


@contextmanager
def loaded(path):
    """Gives a function that runs a command. `load` would allow its daemon just 500 ms to start."""
    # The path of its socket must be short.
    with tempfile.TemporaryDirectory() as folder:
        environment = {"PROFILER_CLI_SESSION_DIR": folder, "PROFILER_CLI_NO_SYMBOLICATE": "1"}
        environment = {**ENVIRONMENT, **environment}
        session = ["--session", "test"]

        def ask(*words, status=0):
            return run([*CLI, *words, *session, "--json"], status, env=environment)

        with subprocess.Popen([*CLI, "--daemon", path, *session], env=environment) as daemon:
            try:
                deadline = time.monotonic() + TIMEOUT_SECONDS
                # A client that finds no socket yet deletes the session.
                socket = Path(folder, "test.sock")
                while not socket.exists() or ask("thread", "list", status=None).returncode:
                    assert daemon.poll() is None and time.monotonic() < deadline
                    time.sleep(0.01)
                yield lambda *words: json.loads(ask(*words).stdout)
            finally:
                daemon.kill()


def add_tree(stacks, node, below=()):
    for child in node.get("children", ()):
        stack = (*below, child["name"])
        if child["selfSamples"]:
            stacks[stack] += child["selfSamples"]
        add_tree(stacks, child, stack)


def stacks_of(ask, *tracks):
    stacks = Counter()
    for track in tracks:
        options = ["--include-idle", "--max-lines", 100000, "--scoring", "percentage-only"]
        tree = ask("thread", "samples-top-down", *options, "--thread", track)
        add_tree(stacks, tree["regularCallTree"])
    return stacks


@pytest.mark.parametrize("mode", RUNS)
def test_its_call_trees_are_the_folded_stacks(tmp_path, mode):
    RUNS[mode]("-o", tmp_path / "run.json.gz", "-o", tmp_path / "run.folded")
    true = parse_folded((tmp_path / "run.folded").read_text())
    with loaded(tmp_path / "run.json.gz") as ask:
        tracks = ask("thread", "list")["threads"]
        assert stacks_of(ask, *(track["threadHandle"] for track in tracks)) == true and true
        # What it shows first: all tracks as one, unless that would lose weights.
        selected = [track["threadHandle"] for track in tracks if track["selected"]]
        if mode in ("count", "passes", "trace"):
            assert len(selected) == 1
        else:
            assert stacks_of(ask, ",".join(selected)) == true


def test_it_finds_the_load_of_a_count(tmp_path):
    RUNS["count"]("-o", tmp_path / "run.json.gz", "--stats", tmp_path / "stats")
    busy = 250 * json.loads((tmp_path / "stats").read_text())["cpu_load_percent"] / 100
    with loaded(tmp_path / "run.json.gz") as ask:
        tracks = ask("thread", "list")["threads"]
        (counter,) = ask("counter", "list")["counters"]
    assert sum(track["cpuMs"] for track in tracks) == pytest.approx(busy, abs=0.01)
    assert sum(counter["graph"]) == pytest.approx(busy, abs=0.01)


def test_it_finds_passes_inlined_frames_and_lines(tmp_path):
    (tmp_path / "crc.h").write_text("".join(f"line {n}\n" for n in range(1, 10)))
    RUNS["recording"]("-o", tmp_path / "run.json.gz", "--embed-source", "--source-dir", tmp_path)
    with loaded(tmp_path / "run.json.gz") as ask:
        (passes,) = ask("thread", "markers")["byType"]
        functions = {row["name"]: row for row in ask("thread", "functions")["functions"]}
        lines = ask("function", "annotate", functions["crc_step"]["functionHandle"])
        tree = ask("thread", "samples-top-down")["regularCallTree"]
    spans = {(marker["start"], marker["duration"]) for marker in passes["topMarkers"]}
    assert spans == {(5, 30), (35, 40), (76, 3)}
    hot = [line for line in lines["srcAnnotation"]["lines"] if line["selfSamples"]]
    assert [(line["sourceText"], line["selfSamples"]) for line in hot] == [("line 7", 3)]
    assert tree["hasInlinedFrames"]
