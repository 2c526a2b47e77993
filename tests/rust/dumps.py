"""Dumps of Rust firmware, as GDB reads them."""

import pytest
from harness import rust
from harness.remote import gdb, gdb_functions, qemu_server
from harness.run import fpprof


@pytest.mark.parametrize("shape", [["float"], ["float", "nested"]], ids="-".join)
def test_gdb_finds_the_same_frames_of_rust_in_a_dump_as_live(shape, tmp_path):
    flags = ["-O", "-Cpanic=abort", *(f"--cfg={name}" for name in shape)]
    elf, path = rust.build(flags=flags, program="crash.rs"), tmp_path / "core"
    with qemu_server(elf, "-S", machine="netduinoplus2") as port:
        commands = [f"target remote 127.0.0.1:{port}", "break core::panicking::panic_fmt"]
        live = gdb_functions(gdb(elf, *commands, "continue", "bt", "disconnect"))
        fpprof("backtrace", "--gdb", port, "--elf", elf, "--save-dump", path)
    assert "crash::damage" in live and live.count(None) == len(shape)
    assert gdb_functions(gdb(elf, "bt", core=path))[-len(live):] == live
