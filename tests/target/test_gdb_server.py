"""--gdb, against QEMU's server and against servers that misbehave."""

import contextlib
import json
import random
import re
import socket
import threading

import pytest
from harness.firmware import build, symbols
from harness.remote import backtrace_functions, qemu_firmware, qemu_server
from harness.run import fpprof, parse_folded, share


def test_qemu_gives_whole_stacks_and_is_left_running():
    elf = qemu_firmware("thirds.c")
    with qemu_server(elf) as port:
        for endpoint in (port, f"127.0.0.1:{port}"):
            result = fpprof("sample", "--gdb", endpoint, "--elf", elf, "--samples", 40)
            stacks = parse_folded(result.stdout)
            assert sum(stacks.values()) == 40
            assert share(stacks, "Reset_Handler") == 1


def test_the_firmware_runs_on_to_its_exit_after_we_leave(tmp_path):
    elf = qemu_firmware("passes.c", "FRAMES=20000")
    log = tmp_path / "pid"
    with qemu_server(elf, "-S", "-semihosting", "-pidfile", str(log)) as port:
        passes = ["--from", "frame", "--until", "idle", "--passes", 2]
        result = fpprof("sample", "--gdb", port, "--elf", elf, *passes)
        assert "2 passes" in result.stderr and "no cycle counter" in result.stderr
        # QEMU removes the file as it exits.
        while log.exists():
            threading.Event().wait(0.02)


def test_semihosting_reaches_us_and_a_failing_exit_is_a_failure():
    for source, macros, status, text in [
        ("exceptions.c", [], 0, "13245132\n"),
        ("crash.c", ["FAILING_EXIT"], 3, "status 1"),
    ]:
        elf = qemu_firmware(source, *macros)
        with qemu_server(elf, "-S", "-semihosting-config", "enable=on,target=gdb") as port:
            command = ["sample", "--gdb", port, "--elf", elf, "--duration", "inf"]
            assert text in fpprof(*command, status=status).stderr


def test_reset_starts_again_from_the_top():
    elf = qemu_firmware("passes.c")
    with qemu_server(elf) as port:
        passes = ["--from", "start_up", "--until", "frame", "--passes", 1]
        result = fpprof("sample", "--gdb", port, "--elf", elf, "--reset", *passes)
    assert "1 pass\n" in result.stderr


def test_another_build_is_refused():
    with qemu_server(qemu_firmware("thirds.c")) as port:
        result = fpprof("sample", "--gdb", port, "--elf", qemu_firmware("passes.c"), status=2)
    assert "does not run" in result.stderr


def test_a_closed_port_says_which_ports_servers_use():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = fpprof("backtrace", "--gdb", unused.getsockname()[1], "--unwind", "fp", status=3)
    assert "start the server first" in result.stderr


def frame(text):
    return b"+$%s#%02x" % (text, sum(text) % 256)


@contextlib.contextmanager
def scripted_server(answer):
    """Sends `answer(request)` for each packet, and hangs up when that is None."""
    requests = []

    def serve():
        with listener.accept()[0] as client, contextlib.suppress(ConnectionError):
            pending = b""
            while data := client.recv(4096):
                pending += data
                while match := re.search(rb"\$([^#]*)#..", pending):
                    pending = pending[match.end():]
                    requests.append(match[1])
                    reply = answer(match[1])
                    if reply is None:
                        return
                    client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1], requests
        thread.join()


def plain_server(pc, layout):
    """The least that a server can be: no description, no threads and no readable memory."""
    general = bytes(13 * 4) + b"".join(word.to_bytes(4, "little") for word in (0x20001000, 0, pc))
    registers = (general + bytes(layout) + (1 << 24).to_bytes(4, "little")).hex().encode()
    # Run-length encoding: a 0 and nine more.
    replies = {b"?": b"S05", b"g": registers.replace(b"0" * 10, b"0*&")}
    return lambda request: b"+" if request == b"c" else frame(replies.get(request, b""))


@pytest.mark.parametrize("layout", [0, 100], ids=["m-profile", "with the FPA's registers"])
def test_a_server_with_no_description_works_and_gets_its_core_back(layout):
    elf = build("crash.c")
    with scripted_server(plain_server(symbols(elf)["parse"], layout)) as (port, requests):
        command = ["backtrace", "--gdb", port, "--elf", elf, "--no-verify", "--format", "json"]
        result = json.loads(fpprof(*command).stdout)
    assert result["frames"][0]["function"] == "parse"
    assert result["cores"][0]["registers"]["xpsr"] == 1 << 24
    assert requests[-1] == b"c"


def describing(xml):
    replies = {b"qSupported": b"qXfer:features:read+", b"?": b"S05", b"qXfer": b"l" + xml}
    return lambda request: frame(replies.get(request.split(b":")[0], b""))


@pytest.mark.parametrize(
    "answer, message",
    [
        (lambda request: None, "closed"),
        (lambda request: b"+$OK#00" * 3, "garbled"),
        (lambda request: frame(b"W00"), "no core"),
        (lambda request: frame(b"E\ttab"), "'E\ttab'"),
        (describing(b"<target><reg name='rax' bitsize='64'/></target>"), "not have the registers"),
        (describing(b"<target><xi:include href='target.xml'/></target>"), "too many files"),
        (describing(b"<target\x1b[2J"), "cannot be read"),
    ],
)
def test_a_bad_server_is_a_clear_failure(answer, message):
    with scripted_server(answer) as (port, _):
        result = fpprof("backtrace", "--gdb", port, "--unwind", "fp", status=3)
    assert message in result.stderr and "hint: " in result.stderr
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize("seed", range(12))
def test_one_wrong_reply_ends_in_a_result_or_an_error(seed):
    chance = random.Random(seed)
    sound = plain_server(0x100, 0)
    wrong_at = iter([False] * (seed % 6) + [True])

    def answer(request):
        if request != b"?" and next(wrong_at, False):
            return frame(bytes(chance.choices(b"0123456789abcdefx*}m,;", k=chance.randrange(200))))
        return sound(request)

    with scripted_server(answer) as (port, _):
        result = fpprof("backtrace", "--gdb", port, "--unwind", "fp", status=None)
    assert backtrace_functions(result.stdout) or result.returncode == 3
