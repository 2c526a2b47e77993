"""`top` in a real terminal."""

import re
import shlex
import time

import pytest
from harness.firmware import build_for_qemu, source_file
from harness.paths import FPPROF
from harness.run import ENVIRONMENT, TIMEOUT_SECONDS, fpprof, parse_folded, run

MACHINE = "mps2-an385"


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.socket = folder / "tmux"
        # Unlike bash, dash does not put the terminal's modes right after a program.
        shell = "PS1='ready> ' NO_COLOR= dash"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, "-c", folder, shell)
        self.wait_for("ready>")

    def tmux(self, *arguments):
        return run(["tmux", "-u", "-S", self.socket, *arguments], env=ENVIRONMENT).stdout

    def enter(self, command):
        self.tmux("send-keys", command, "Enter")

    def wait_for(self, pattern):
        deadline = time.monotonic() + TIMEOUT_SECONDS / 3
        while not (match := re.search(pattern, text := self.tmux("capture-pane", "-p"), re.M)):
            assert time.monotonic() < deadline, f"no {pattern!r} in\n{text}"
            time.sleep(0.05)
        return match

    def start_top(self, *options):
        self.enter("stty -g > modes")
        self.enter(shlex.join(map(str, [FPPROF, "top", *target(), *options])))
        self.wait_for(r"(?s) filter$.*^q quit")

    def assert_restored(self):
        self.wait_for(r"^ready>\s*\Z")
        self.enter('clear; stty -g | cmp - modes; echo "modes $?"')
        assert self.wait_for(r"^modes (\d)")[1] == "0"
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}")
        assert flags == "0 1 1\n"


def target():
    return ["--qemu", MACHINE, "--elf", build_for_qemu("passes.c", MACHINE)]


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


def samples_shown(terminal):
    return int(terminal.wait_for(r"\.elf: ([\d,]+) samples")[1].replace(",", ""))


def test_top_shows_what_a_filter_leaves(terminal):
    terminal.start_top("--focus", "^filter$")
    screen = terminal.wait_for(r"(?s).*^100.0% +100.0% [^\n]* filter$.*")[0]
    assert "encode" not in screen


def test_top_has_a_row_for_each_overload(terminal):
    source = """
        volatile int sink;
        [[gnu::noipa]] void work(int) { for (int i = 0; i < 99; i++) sink = i; }
        [[gnu::noipa]] void work(long) { for (int i = 0; i < 99; i++) sink = i; }
        int main() { for (;;) work(1), work(1L); }
    """
    elf = build_for_qemu(source_file(source, "main.cpp"), MACHINE)
    terminal.enter(shlex.join(map(str, [FPPROF, "top", "--qemu", MACHINE, "--elf", elf])))
    terminal.wait_for(r"(?s)(?=.* work\(int\)$)(?=.* work\(long\)$).*^q quit")
    terminal.tmux("send-keys", "q")
    terminal.wait_for(r"^ready>\s*\Z")


def test_top_follows_keys_and_resizing(terminal, tmp_path):
    terminal.start_top("--save", "run.fpprof")
    terminal.tmux("send-keys", "l")
    terminal.wait_for(r"passes\.c:\d+")
    terminal.tmux("send-keys", "l", "s")
    terminal.wait_for(r"Function\n.*% +(100\.0|9\d\.\d)%")

    for columns, rows in (30, 8), (2, 1), (120, 40):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        if rows > 1:
            terminal.wait_for(rf"\Apasses\.elf: .*\n\n *Self.*\n(.*\n){{{rows - 4}}}q quit.*\n\Z")

    terminal.tmux("send-keys", "p")
    terminal.wait_for("paused")
    paused_at = samples_shown(terminal)
    time.sleep(0.6)
    assert samples_shown(terminal) == paused_at
    terminal.tmux("send-keys", "c")
    terminal.wait_for("p pause$")
    terminal.tmux("send-keys", "q")
    terminal.wait_for(r"^ready>\s*\Z")
    since_clearing = samples_shown(terminal)
    terminal.enter('echo "status $?"')
    assert terminal.wait_for(r"^status (\d+)")[1] == "0"
    terminal.assert_restored()
    saved = parse_folded(fpprof("report", tmp_path / "run.fpprof").stdout).total()
    assert saved >= paused_at + since_clearing


def test_top_gives_the_terminal_back_for_ctrl_z_and_ctrl_c(terminal):
    terminal.start_top()
    terminal.tmux("send-keys", "C-z")
    terminal.wait_for("Stopped")
    terminal.assert_restored()
    terminal.enter("fg")
    terminal.wait_for("^q quit")
    terminal.tmux("send-keys", "C-c")
    terminal.assert_restored()


def test_top_without_a_terminal_prints_one_table():
    result = fpprof("top", *target(), "--samples", 100)
    assert result.stdout.startswith("passes.elf: 100 samples") and "\x1b" not in result.stdout
    assert "needs a terminal" in result.stderr
