"""The manual's commands run, and what it names exists."""

import re
import shlex
import shutil

import pytest
from harness.board import OPENOCD_ADAPTER, Board
from harness.firmware import build_for_qemu, source_file
from harness.help import commands, options
from harness.paths import FPPROF, ROOT
from harness.run import run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware-stub/*.md")]
FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"

# The pages' longer runs would show no more than these samples do.
STAND_INS = f"""
fpprof() {{
    if [[ $* == *"--mode count"* ]]; then
        set -- "$@" --duration 10ms
    elif [[ $1 == sample ]]; then
        if [[ $* != *--rate* ]]; then set -- "$@" --rate max; fi
        set -- "$@" --samples 50
    fi
    {shlex.quote(str(FPPROF))} "$@"
}}
flamegraph.pl() {{ perl {FLAMEGRAPH}; }}
"""


def shown_commands(page, wanted=lambda block: True):
    blocks = filter(wanted, re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    lines = [line.strip() for line in "".join(blocks).replace("\\\n", "").splitlines()]
    return [line for line in lines if line.startswith("fpprof ")]


def compares(block):
    return "fpprof diff" in block


def files_after(option, line):
    return re.findall(rf" (?:{option}) (\S+)", line)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/getting-started.md", "docs/modes.md", "docs/troubleshooting.md"]
)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    elf = build_for_qemu("shallow.c", "mps2-an386")
    # OpenOCD looks here first, so the virtual probe stands in for the ST-Link.
    (tmp_path / "interface").mkdir()
    (tmp_path / "interface/stlink.cfg").write_text("\n".join(OPENOCD_ADAPTER))
    lines = shown_commands(ROOT / page, lambda block: not compares(block))
    assert lines
    with Board(elf, "--chip", "stm32f4") as board:
        for line in lines:
            for name in files_after("--elf", line):
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(elf, tmp_path / name)
            script = STAND_INS + re.sub(r" --samples \d+", "", line)
            shell = ["bash", "-o", "pipefail", "-c", script]
            result = (run if "--qemu" in line else board.run)(shell, None, cwd=tmp_path)
            assert result.returncode == 0, f"{line}\n{result.stderr}"
            written = [(tmp_path / name).read_text() for name in files_after("-o|--save|>", line)]
            assert all("main" in text for text in written), line
            assert written or result.stdout, line


def test_the_questions_have_answers(tmp_path):
    source = source_file("""
        #include <string.h>
        char from[99], to[99];
        int main(void) { for (volatile int size = 99;;) memcpy(to, from, size); }""")
    shutil.copy(build_for_qemu(source, "mps2-an386"), tmp_path / "app.elf")
    record, *questions = shown_commands(ROOT / "docs/questions.md")
    target = ["--qemu", "mps2-an386", "--mode", "count", "--duration", "110ms"]
    run([FPPROF, *shlex.split(record)[1:], *target], cwd=tmp_path)
    for line in questions:
        words = shlex.split(line.replace("6.5s..7.5s", "50ms.."))
        printed = run([FPPROF, *words[1:]], cwd=tmp_path).stdout
        files = [(tmp_path / name).read_text() for name in files_after("-o", line)]
        assert "memcpy" in "".join([printed, *files]), line


@pytest.mark.parametrize("page", ["docs/getting-started.md", "docs/diff.md"])
def test_the_comparison_of_a_page_catches_a_slower_build(page, tmp_path):
    *recordings, comparison = shown_commands(ROOT / page, compares)
    for line, turns in zip(recordings, (3000, 9000), strict=True):
        elf = build_for_qemu("passes.c", "mps2-an386", flags=[f"-DENCODE={turns}"])
        shutil.copy(elf, tmp_path / files_after("--elf", line)[0])
        command = [FPPROF, *shlex.split(line)[1:], "--samples", "100"]
        if "--qemu" in line:
            run(command, cwd=tmp_path)
        else:
            with Board(elf) as board:
                board.run([*command, "--rate", "max"], cwd=tmp_path)
    result = run([FPPROF, *shlex.split(comparison)[1:]], 1, cwd=tmp_path)
    assert "the total rose" in result.stdout


def test_every_page_shows_only_commands_and_options_that_exist():
    for page in PAGES:
        for line in shown_commands(page):
            _, command, *words = shlex.split(line.split(" | ")[0], comments=True)
            assert command in commands(), f"{page.name}: {line}"
            used = {word.split("=")[0] for word in words if word.startswith("--")}
            assert used <= options(command), f"{page.name}: {line}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_links_and_named_source_files_exist():
    broken = []
    for page in PAGES:
        text = page.read_text()
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            path = page.parent / name if name else page
            if not path.exists() or (anchor and anchor not in anchors(path)):
                broken.append(f"{page.name}: {name}#{anchor}")
        sources = re.findall(r"`((?:src|include|tests|tools)/[\w./-]+\.\w+)`", text)
        broken += [f"{page.name}: {name}" for name in sources if not (ROOT / name).exists()]
    assert broken == []


def test_every_path_in_the_architecture_exists():
    """A path starts at the top, in src/ or in include/. A bare name is in the folder named last."""
    page = (ROOT / "docs/architecture.md").read_text()
    names = re.findall(r"`([\w/-]+(?:/|\.\w+))`", page)
    folder, missing = "", []
    for name in names:
        if "/" in name:
            folder, _, name = name.rpartition("/")
        if not any((ROOT / top / folder / name).exists() for top in (".", "src", "include")):
            missing.append(f"{folder}/{name}")
    assert names and missing == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_troubleshooting_quotes_real_messages():
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.c"))
    joined = re.sub(r'"\s+"', "", sources)
    page = (ROOT / "docs/troubleshooting.md").read_text()
    quoted = re.findall(r"^\| `([^`]+)` \|", page, re.MULTILINE)
    assert quoted and [message for message in quoted if message not in joined] == []
