"""Dumps that fpprof did not write."""

import struct


def core_file(notes, loads=()):
    """A dump made from docs/formats.md alone, as a crash handler might make one."""

    def padded(data):
        return data + bytes(-len(data) % 4)

    text = b"".join(
        struct.pack("<3I", len(owner) + 1, len(data), kind) + padded(owner + b"\0") + padded(data)
        for owner, kind, data in notes
    )
    segments = [(4, 0, text), *((1, address, data) for address, data in loads)]
    header = b"\x7fELF\1\1\1".ljust(16, b"\0")
    header += struct.pack("<2H5I6H", 4, 40, 1, 0, 52, 0, 0, 52, 32, len(segments), 0, 0, 0)
    offset = 52 + 32 * len(segments)
    for kind, address, data in segments:
        header += struct.pack("<8I", kind, offset, address, 0, len(data), len(data), 6, 4)
        offset += len(data)
    return header + b"".join(data for _, _, data in segments)


def status_note(**values):
    names = [*(f"r{number}" for number in range(13)), "sp", "lr", "pc", "xpsr"]
    registers = struct.pack("<17I", *(values.get(name, 0) for name in names))
    return b"CORE", 1, bytes(72) + registers + bytes(8)
