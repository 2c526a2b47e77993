"""A GDB server that mislays interrupts, and an OpenOCD that a GDB is using too."""

import contextlib
import re
import select
import socket
import threading

import pytest
from harness.board import Board, untrue
from harness.firmware import build
from harness.run import parse_folded

INTERRUPT = b"\x03"
SAMPLE = ["sample", "--samples", 5, "--rate", "max", "--no-inline"]


@contextlib.contextmanager
def relay(port, keeps_first):
    """Stands before a server, and holds back the first interrupt after each `c`. With
    `keeps_first` it is passed on late, together with the second; otherwise it is lost."""

    def serve():
        client = listener.accept()[0]
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            seen = 0
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                if source is server:
                    client.sendall(data)
                    continue
                for part in re.split(b"(\x03)", data):
                    seen = 0 if b"$c#" in part else seen + (part == INTERRUPT)
                    if part == INTERRUPT and seen <= 2:
                        part *= (seen - 1) * (1 + keeps_first)
                    server.sendall(part)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        thread.join()


@pytest.mark.parametrize("keeps_first", [False, True], ids=["lost", "late"])
def test_an_interrupt_that_does_not_work_is_sent_again(keeps_first):
    elf = build("shallow.c")
    with Board(elf) as board, board.openocd(gdb=True) as openocd:
        with relay(openocd.gdb_port, keeps_first) as port:
            result = board.fpprof(*SAMPLE, "--elf", elf, "--gdb", port)
    stacks = parse_folded(result.stdout)
    assert stacks.total() == 5 and not untrue(stacks, board.report)
    assert board.report["cores"][0]["state"] == "running"


def read_until(connection, pattern, text=b""):
    while not re.search(pattern, text):
        text += connection.recv(4096)
    return text


def test_a_gdb_that_waits_for_a_stop_gets_no_false_one():
    elf = build("shallow.c")
    with Board(elf) as board, board.openocd(gdb=True) as openocd:
        command = [*SAMPLE, "--elf", elf, "--openocd", openocd.port]
        with socket.create_connection(("127.0.0.1", openocd.gdb_port), timeout=60) as gdb:
            gdb.sendall(b"+$QStartNoAckMode#b0")
            read_until(gdb, rb"\$OK#..")
            gdb.sendall(b"+$c#63$qC#b4")
            read_until(gdb, rb"\$QC.*#..")
            refused = board.fpprof(*command, status=3)
            gdb.sendall(b"$qC#b4")
            assert not re.search(rb"\$[ST]", read_until(gdb, rb"\$QC.*#.."))
        assert "`disconnect` in GDB" in refused.stderr
        assert parse_folded(board.fpprof(*command).stdout).total() == 5
