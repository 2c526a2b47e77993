"""A file is replaced whole or not at all, whatever kind of file it is."""

import os
import resource
import signal
import stat

import pytest
from harness.board import Board, on_board
from harness.firmware import build
from harness.paths import FPPROF, ROOT
from harness.profiles import write_recording
from harness.run import fpprof, parse_folded, run

V1 = ROOT / "tests/recordings/v1.fpprof"
OLD = "old 1\n"


@pytest.fixture(scope="module")
def folded():
    return fpprof("report", V1).stdout


def old_files(folder, *names):
    for name in names:
        (folder / name).write_text(OLD)
    return [folder / name for name in names]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    "command",
    [
        ["report", V1, "-o", "old.svg", "--stats", "old.json", "-o", "new.txt"],
        ["diff", V1, V1, "-o", "old.json"],
    ],
    ids=["report", "diff"],
)
def test_a_full_disk_leaves_old_files_and_no_fragment(tmp_path, command):
    old_files(tmp_path, "old.svg", "old.json")
    result = fpprof(*command, status=2, cwd=tmp_path, preexec_fn=room_for(64))
    assert "make room" in result.stderr
    assert contents(tmp_path) == {"old.svg": OLD, "old.json": OLD}


def test_a_full_disk_leaves_an_old_dump(tmp_path):
    elf, [dump] = build("shallow.c"), old_files(tmp_path, "old.core")
    with Board(elf) as board:
        limited = ["prlimit", "--fsize=256", FPPROF]
        board.run([*limited, "backtrace", "--elf", elf, "--save-dump", dump], status=2)
    assert contents(tmp_path) == {"old.core": OLD}


def test_a_full_disk_leaves_an_old_recording_and_names_the_start_of_the_new(tmp_path):
    source = write_recording(tmp_path / "in", ["a", "b"] * 2000)
    [old] = old_files(tmp_path, "old")
    result = fpprof("report", source, "--save", old, status=2, preexec_fn=room_for(4096))
    [partial] = tmp_path.glob("old.partial-*")
    assert old.read_text() == OLD and str(partial) in result.stderr
    assert parse_folded(fpprof("report", partial).stdout).total() > 300


def test_a_killed_run_loses_neither_the_old_recording_nor_its_own_samples(tmp_path):
    elf, (recording, svg) = build("shallow.c"), old_files(tmp_path, "old", "old.svg")
    outputs = ["--save", recording, "-o", svg, "-o", tmp_path / "new.txt"]
    with Board(elf, "--fault", f"signal={int(signal.SIGKILL)}@10+8") as board:
        board.fpprof("sample", "--elf", elf, "--duration", "inf", *outputs, status=-signal.SIGKILL)
    [partial] = tmp_path.glob("old.partial-*")
    assert parse_folded(fpprof("report", partial).stdout).total() >= 9
    partial.unlink()
    assert contents(tmp_path) == {"old": OLD, "old.svg": OLD}


def test_a_run_with_no_sample_replaces_nothing(tmp_path):
    recording, svg, stats = old_files(tmp_path, "old", "old.svg", "old.json")
    outputs = ["--save", recording, "-o", svg, "--stats", stats]
    no_sample = ["--duration", "1ms", "--rate", 0.01]
    result = on_board(build("shallow.c"), "sample", *no_sample, *outputs, status=4)
    assert "not replaced" in result.stderr
    assert set(contents(tmp_path).values()) == {OLD}


def test_a_stack_run_that_measures_nothing_replaces_nothing(tmp_path):
    [table] = old_files(tmp_path, "old.json")
    nowhere = ["--region", "gone=0x90000000:256", "--duration", 0]
    result = on_board(build("shallow.c"), "stack", *nowhere, "-o", table, status=4)
    assert table.read_text() == OLD and "gone" in result.stderr


def test_an_empty_input_replaces_nothing(tmp_path):
    recording, svg = old_files(tmp_path, "old", "old.svg")
    fpprof("report", "--save", recording, "-o", svg, input="", status=4)
    assert set(contents(tmp_path).values()) == {OLD}


@pytest.mark.parametrize("option", ["-o", "--save"])
def test_a_reader_of_the_old_file_keeps_it_and_links_and_modes_stay(tmp_path, folded, option):
    (tmp_path / "real").mkdir()
    [old] = old_files(tmp_path / "real", "x" * 255)
    old.chmod(0o640)
    link = tmp_path / "link.folded"
    link.symlink_to(old.relative_to(tmp_path))
    with old.open() as reader:
        fpprof("report", V1, option, link)
        assert reader.read() == OLD
    assert link.is_symlink() and fpprof("report", old).stdout == folded
    assert stat.S_IMODE(old.stat().st_mode) == 0o640 and list(old.parent.iterdir()) == [old]


def test_a_link_to_nothing_gets_its_file_by_the_umask(tmp_path, folded):
    link, end = tmp_path / "link.folded", tmp_path / "end.folded"
    link.symlink_to(end.name)
    assert "two outputs" in fpprof("report", V1, "-o", link, "-o", end, status=2).stderr
    fpprof("report", V1, "-o", link, umask=0o027)
    assert end.read_text() == folded and stat.S_IMODE(end.stat().st_mode) == 0o640


def test_a_fifo_is_written_and_stays_one(tmp_path, folded):
    fifo = tmp_path / "fifo.folded"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        fpprof("report", V1, "-o", fifo)
        assert reader.read() == folded and fifo.is_fifo()


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/{}"])
def test_a_descriptor_is_written_where_the_shell_left_it(tmp_path, folded, name):
    [log] = old_files(tmp_path, "log")
    with log.open("a") as file:
        output = ["--format", "folded", "-o", name.format(file.fileno())]
        fpprof("report", V1, *output, stdout=file, stderr=file, pass_fds=[file.fileno()])
    assert log.read_text() == OLD + folded


def test_permissions_are_those_of_writing_in_place(tmp_path, folded):
    powerless = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    locked, free = old_files(tmp_path, "locked.folded", "free.folded")
    locked.chmod(0o444)
    run([*powerless, FPPROF, "report", V1, "-o", locked], status=2)
    tmp_path.chmod(0o555)
    run([*powerless, FPPROF, "report", V1, "-o", free])
    assert contents(tmp_path) == {"locked.folded": OLD, "free.folded": folded}


@pytest.mark.parametrize("closed", ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_a_warning_for_a_closed_stream_lands_in_no_file(tmp_path, folded, closed):
    cut, output = tmp_path / "cut", tmp_path / "out.folded"
    cut.write_text(V1.read_text().partition("\nend ")[0] + "\n")
    run(["sh", "-c", f'exec "$@" {closed}', "sh", FPPROF, "report", cut, "-o", output])
    assert output.read_text() == folded


def test_a_closed_stdout_is_an_error_that_costs_no_other_output(tmp_path):
    elf, recording = build("shallow.c"), tmp_path / "run.fpprof"
    command = [FPPROF, "sample", "--elf", elf, "--samples", 5, "--save", recording]
    with Board(elf) as board:
        result = board.run(["sh", "-c", 'exec "$@" <&- >&-', "sh", *command], status=2)
    assert "standard output" in result.stderr and "it is closed" in result.stderr
    assert parse_folded(fpprof("report", recording).stdout).total() == 5
