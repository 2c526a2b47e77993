"""Names all the way from an ELF on the board to a flame graph and a comparison."""

import html
import re

import pytest
from harness.board import on_board
from harness.firmware import Layout, build, source_file
from harness.inlined import sample_inlined
from harness.run import parse_folded, run, share

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
INLINES = ["image/inlines.c", "image/checksum.c"]


@pytest.mark.parametrize(
    "sources, compiler, options, inlined",
    [
        (INLINES, "gcc", {"flags": ["-flto"], "layout": Layout(flash=0)}, "checksum"),
        ("image/names.cpp", "clang", {"flags": ["-fno-exceptions"]}, "dsp::scale"),
    ],
    ids=["c-lto-at-zero", "c++"],
)
def test_inlined_frames_are_the_true_ones(sources, compiler, options, inlined):
    stacks, truth = sample_inlined(build(sources, compiler, **options), 200)
    assert stacks - truth == {}
    assert share(stacks, inlined) > 0


def profile_of_calls(names, output):
    """Samples firmware in which the first of these functions calls the second, which spins."""
    caller, leaf = names
    source = """
        volatile int sink;
        __attribute__((noinline)) void leaf(void) { for (int i = 0; i < 999; i++) sink++; }
        __attribute__((noinline)) void caller(void) { leaf(); sink++; }
        int main(void) { for (;;) caller(); }
    """
    elf = output.with_suffix(".elf")
    renames = [f"--redefine-sym=caller={caller}", f"--redefine-sym=leaf={leaf}"]
    run(["arm-none-eabi-objcopy", *renames, build(source_file(source)), elf])
    on_board(elf, "sample", "--samples", 50, "--rate", "max", "-o", output)
    return output


def test_a_semicolon_and_a_trailing_number_stay_inside_their_frames(tmp_path):
    folded = profile_of_calls(["_RINvCs1_3app3fooAhj4_EB2_", "stage 2"], tmp_path / "run.folded")
    titles = re.findall(r"<title>(.*) \((\d+) samples", run(["perl", FLAMEGRAPH, folded]).stdout)
    drawn = {html.unescape(name): int(count) for name, count in titles}
    # flamegraph.pl draws angle brackets as round ones.
    assert drawn["all"] == drawn["app::foo::([u8: 4])"] == 50
    assert len(drawn) == len(["all", "Reset_Handler", "main", "foo", "stage"])


def test_builds_that_differ_only_in_suffixes_have_the_same_profile(tmp_path):
    base = ["_ZN3app4step17h0123456789abcdefE", "filter.constprop.0"]
    new = ["_ZN3app4step17hfedcba9876543210E.llvm.77", "filter.isra.2"]
    first = profile_of_calls(base, tmp_path / "base.folded")
    second = profile_of_calls(new, tmp_path / "new.folded")
    assert share(parse_folded(first.read_text()), "filter") > 0.9
    assert first.read_text() == second.read_text()
