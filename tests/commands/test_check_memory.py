"""`check` names every function, and must not need much memory for each."""

from harness.firmware import build, source_file
from harness.paths import FPPROF
from harness.run import run

FUNCTIONS = 10_000
MAX_BYTES_EACH = 6000  # with the sanitizers' overhead


def peak_memory(functions, tmp_path):
    body = "".join(f".type f{n}, %function\nf{n}: bx lr\n.size f{n}, 2\n" for n in range(functions))
    sources = [source_file("int main(void) { for (;;); }"), source_file(f".thumb\n{body}", "f.s")]
    elf = build(sources, link_flags=["-Wl,--no-gc-sections"])
    run(["time", "-f%M", "-o", tmp_path / "peak", FPPROF, "check", "--elf", elf])
    return int((tmp_path / "peak").read_text()) * 1024


def test_a_function_costs_little_memory(tmp_path):
    growth = peak_memory(FUNCTIONS, tmp_path) - peak_memory(1, tmp_path)
    assert growth / FUNCTIONS < MAX_BYTES_EACH
