"""Recordings and folded files on their way in, and files on their way out."""

import gzip
import json
import re
import resource
import shutil
import zlib

import pytest
from harness.firmware import build_for_qemu
from harness.paths import ROOT
from harness.profiles import write_recording
from harness.run import fpprof, parse_folded

RECORDINGS = ROOT / "tests/recordings"
V1 = RECORDINGS / "v1.fpprof"
V2 = RECORDINGS / "v2.fpprof"
V3 = RECORDINGS / "v3.fpprof"
V4 = RECORDINGS / "v4.fpprof"
V1_FOLDED = """\
[core 0];[interrupt];SysTick_Handler 1
[core 0];[task net];send 1
[core 0];[task net];send;crc_step 3
[core 1];[task IDLE];[sleep] 2
[core 1];[truncated];[unknown] 1
"""
FOLDED = "main;a b 3\nmain;größe 2\n"
BAD_COUNTS = b"x -1 nan inf 0x10 1,5 1e99".split()


def report_bytes(content, *options, status=0):
    result = fpprof("report", *options, input=content, text=False, status=status)
    return result.stdout.decode(), result.stderr.decode()


def stats_of(folder, *paths):
    fpprof("report", *paths, "--stats", folder / "stats.json")
    return json.loads((folder / "stats.json").read_text())


@pytest.mark.parametrize("path", [V1, V2, V3, V4], ids=["v1", "v2", "v3", "v4"])
def test_every_version_opens(tmp_path, path):
    result = fpprof("report", path)
    assert (result.stdout, result.stderr) == (V1_FOLDED, "")
    summary = json.loads(path.read_text().splitlines()[-1].removeprefix("end "))
    derived = {"pass_cost": 1100, "pass_min": 1000, "pass_max": 1200, "cpu_load_percent": 75}
    assert stats_of(tmp_path, path).items() >= {**summary, **derived}.items()


def test_saving_loses_nothing_and_the_version_written_is_kept_as_a_test(tmp_path):
    fpprof("report", V4, "--save", tmp_path / "copy")
    copy, original = (path.read_text().splitlines() for path in (tmp_path / "copy", V4))
    assert (copy[0], copy[2:-1]) == (original[0], original[2:-1])
    assert stats_of(tmp_path, tmp_path / "copy") == stats_of(tmp_path, V2)
    fpprof("report", V1, "--save", tmp_path / "copy")
    for form in "json", "speedscope":
        old, new = (fpprof("report", path, "--format", form) for path in (V1, tmp_path / "copy"))
        assert old.stdout == new.stdout


@pytest.mark.parametrize("options", [[], ["--no-inline"]])
def test_a_recording_gives_the_live_runs_outputs_without_the_elf(tmp_path, options):
    elf = shutil.copy(build_for_qemu("exceptions.c", "mps2-an385"), tmp_path / "app.elf")
    endings = ["folded", "txt", "svg", "speedscope.json", "pb.gz"]

    def outputs(name):
        return [*options, "--lines", *(f"--output={tmp_path}/{name}.{end}" for end in endings)]

    target = ["--qemu", "mps2-an385", "--elf", elf, "--samples", 200]
    fpprof("sample", *target, "--save", tmp_path / "run", *outputs("live"))
    elf.unlink()
    fpprof("report", tmp_path / "run", *outputs("later"))
    assert parse_folded((tmp_path / "live.folded").read_text()).total() == 200
    for end in endings:
        assert (tmp_path / f"later.{end}").read_bytes() == (tmp_path / f"live.{end}").read_bytes()


@pytest.mark.parametrize("tail", [b"", b"\0" * 100], ids=["cut", "zeroed"])
def test_a_cut_off_recording_opens_up_to_its_last_whole_sample(tail):
    content = V1.read_bytes()
    ends = [match.end() for match in re.finditer(b"\n", content)]
    for size in [end + offset for end in ends[1:-1] for offset in (-1, 0, 3)]:
        folded, warning = report_bytes(content[:size] + tail)
        assert parse_folded(folded).total() == len(re.findall(rb"^[sb] .*\n", content[:size], re.M))
        assert "cut off" in warning


@pytest.mark.parametrize("form", ["plain", "gzipped", "joined"])
def test_a_recording_opens_wherever_it_is_cut(form, tmp_path):
    whole = V2.read_bytes()
    content = gzip.compress(whole) if form == "gzipped" else whole
    samples = 0
    # It takes two bytes to tell gzip.
    for size in range(2, len(content)):
        cut = content[:size] + (whole if form == "joined" else b"")
        (tmp_path / str(size)).write_bytes(cut)
        text = zlib.decompressobj(wbits=31).decompress(cut) if form == "gzipped" else cut
        samples += len(re.findall(rb"^[sb] [\d. ]*\n", text, re.M))
    assert parse_folded(fpprof("report", *tmp_path.iterdir()).stdout).total() == samples > 0


def test_a_full_disk_keeps_the_start_of_the_recording_and_the_other_outputs(tmp_path):
    source = write_recording(tmp_path / "in", ["a", "b"] * 2000)

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = fpprof("report", source, "--save", tmp_path / "out", status=2, preexec_fn=limit_files)
    assert result.stdout == "a 2000\nb 2000\n" and "make room" in result.stderr
    assert 300 < parse_folded(fpprof("report", tmp_path / "out").stdout).total() < 500


def test_files_and_stdin_merge(tmp_path):
    (tmp_path / "in.gz").write_bytes(gzip.compress(V1_FOLDED.encode()))
    merged = fpprof("report", V1, "-", tmp_path / "in.gz", input=V1.read_text() * 2).stdout
    assert parse_folded(merged) == {stack: 4 * n for stack, n in parse_folded(V1_FOLDED).items()}
    stats = stats_of(tmp_path, V1, V1)
    assert stats.items() >= {"samples": 16, "failed": 2, "seconds": 0.16, "pass_cost": 1100}.items()


def test_samples_and_cycles_do_not_merge(tmp_path):
    trace = write_recording(tmp_path / "trace", ["a"], mode="trace")
    assert "report them apart" in fpprof("report", V1, trace, status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        FOLDED.replace("\n", "\r\n"),
        FOLDED.replace("\n", "\r"),
        "\ufeff" + FOLDED,
        FOLDED.rstrip(),
        "\n \n" + FOLDED.replace("\n", " \t\n\n"),
        "# a comment\n" + FOLDED,
        "main;größe\t2\n  main ; a b   3\n",
        "main;a b 1\nmain;größe 2\n\ufeffmain;a b 2\nunused 0\n",
        "main;a b 2.5\nmain;größe 2e0\nmain;a b .5\n",
    ],
)
def test_folded_files_as_people_save_them(text):
    assert report_bytes(text.encode()) == (FOLDED, "")


def test_a_recording_survives_an_editor():
    content = "\ufeff" + V1.read_text().replace("\n", " \r\n\r\n").rstrip()
    assert report_bytes(content.encode()) == (V1_FOLDED, "")


def test_fractions_stay():
    assert report_bytes(b"a 0.1\na 0.2\nb 1e-3\n")[0] == "a 0.3\nb 0.001\n"


def test_names_cannot_break_a_folded_line():
    content = V1.read_text().replace("crc_step", "[u8; 4] 12")
    assert "send;[u8: 4]_12 3\n" in report_bytes(content.encode())[0]


@pytest.mark.parametrize(
    "content, message",
    [
        *[(b"a 1\n\nb %s\n" % count, "in:3: the line ends in") for count in BAD_COUNTS],
        (b"a;b\n", "in:1: the line ends in 'a;b'"),
        (FOLDED.encode("utf-16"), "in:1: this is binary or UTF-16"),
        (b"a;" * 200000 + b"a 1", "in:1: the stack is more than"),
        (b"a" * (5 << 20), "in:1: the line is longer than"),
        (gzip.compress(V1_FOLDED.encode())[:-12], "gzip data is damaged"),
        (b"#fpprof recording v99\n", "use a newer fpprof"),
        (V1.read_bytes().replace(b"s 1 1", b"s 9 1"), "in:12: the recording is damaged"),
        (V1.read_bytes().replace(b"stack 0 1 4", b"stack 0 99"), "in:11: the recording is damaged"),
        *[
            (V2.read_bytes().replace(b"0 p8000214", raw), "in:10: the recording is damaged")
            for raw in (b"9 p0", b"0 x0", b"0 p", b"0 p100000000", b"0 t0", b"0" + b" p0" * 513)
        ],
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_spoils_no_output(tmp_path, content, message):
    (tmp_path / "in").write_bytes(content)
    (tmp_path / "old.txt").write_text("kept")
    (tmp_path / "old.fpprof").write_text("kept")
    outputs = ["-o", "old.txt", "-o", "new.svg", "--save", "old.fpprof"]
    result = fpprof("report", "in", *outputs, status=2, cwd=tmp_path)
    assert message in result.stderr and "hint: " in result.stderr
    assert (tmp_path / "old.txt").read_text() == (tmp_path / "old.fpprof").read_text() == "kept"
    assert not (tmp_path / "new.svg").exists()


@pytest.mark.parametrize(
    "content, warning",
    [
        (FOLDED.encode("latin-1"), "not UTF-8"),
        (b"a 1 2\nb 3 4\n", "two numbers"),
        (b"", "no samples"),
        (b"#fpprof rec", "cut off in its first line"),
        (b"#fpprof recording v1", "cut off in its first line"),
    ],
)
def test_doubtful_input_gets_a_warning(content, warning):
    assert warning in report_bytes(content)[1]


@pytest.mark.parametrize(
    "options, message",
    [
        (["-o", "out.png"], "cannot tell the format"),
        (["-o", "out.fpprof"], "--save"),
        (["-o", "out.trace.json"], "cannot write the chrome format"),
        (["-o", "a.txt", "-o", "./a.txt"], "two outputs"),
        (["-o", "a.txt", "-o", "b.txt", "--format", "svg"], "one -o at most"),
        (["-o", "in.folded"], "both an input and an output"),
        (["--save", "in.folded"], "both an input and an output"),
        (["-o", "nowhere/a.txt"], "create its directory"),
        (["-o", "/dev/full", "--format", "table"], "make room"),
    ],
)
def test_wrong_outputs(tmp_path, options, message):
    (tmp_path / "in.folded").write_text(FOLDED)
    assert message in fpprof("report", "in.folded", *options, status=2, cwd=tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [FOLDED]


def test_firmware_in_place_of_a_profile_is_told_how_to_record_one():
    elf = build_for_qemu("exceptions.c", "mps2-an385")
    assert "is firmware, not a profile" in fpprof("diff", elf, elf, status=2).stderr
