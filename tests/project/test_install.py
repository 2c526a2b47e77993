"""What `make install` puts in place, as man, bash and zsh see it; and the source archive."""

import os
import re
import tarfile

import pytest
from harness.help import commands, examples, options, options_in
from harness.paths import BUILD, ROOT, STUB
from harness.remote import MACHINE, qemu_firmware
from harness.run import ENVIRONMENT, fpprof, run
from harness.terminal import on_terminal


def make(*arguments):
    """Never rebuilds the program, which other tests may be running."""
    built = ["-o", "build/fpprof", "-o", "build/fpprof.1"]
    run(["make", "-s", "-C", ROOT, *built, *arguments], env={**ENVIRONMENT, "MAKEFLAGS": ""})


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def test_uninstall_takes_away_what_install_put_and_no_more(tmp_path):
    stage = tmp_path / "a stage"
    place = [f"DESTDIR={stage}", "PREFIX=/opt/x"]
    make("install", *place)
    assert files_under(stage / "opt/x") >= {
        "bin/fpprof",
        "share/man/man1/fpprof.1",
        "lib/udev/rules.d/60-fpprof.rules",
        "share/doc/fpprof/LICENSE-MIT",
        *(f"share/fpprof/firmware-stub/{name}" for name in files_under(STUB)),
        *(f"share/doc/fpprof/docs/{name}" for name in files_under(ROOT / "docs")),
    }
    assert re.fullmatch(r"fpprof [\d.]+\n", run([stage / "opt/x/bin/fpprof", "--version"]).stdout)
    (stage / "opt/x/share/fpprof/mine").touch()
    make("uninstall", *place)
    assert files_under(stage) == {"opt/x/share/fpprof/mine"}
    assert not (stage / "opt/x/share/doc/fpprof").exists()


def test_every_link_of_the_installed_manual_leads_to_an_installed_file(prefix):
    links = [
        (page, target)
        for page in prefix.rglob("*.md")
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", page.read_text())
    ]
    assert len(links) > 100
    assert [(page, target) for page, target in links if not (page.parent / target).exists()] == []


def test_the_installed_program_can_count(prefix, tmp_path):
    command = [prefix / "bin/fpprof", "sample", "--mode", "count", "--qemu", MACHINE]
    result = run([*command, "--elf", qemu_firmware("count/known.S")], cwd=tmp_path)
    assert "main;spin 202\n" in result.stdout


def test_man_page_agrees_with_help(prefix):
    environment = {**ENVIRONMENT, "MANWIDTH": "120"}
    page = run(["man", "--warnings", "-M", prefix / "share/man", "fpprof"], env=environment)
    assert page.stderr == ""
    parts = re.split(r"^   fpprof (\w+) .*", page.stdout, flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2]))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert options_in(text, 7) == options(command)
        assert all(example in text for example in examples(command))


SETUP = {
    "bash": "source $PREFIX/share/bash-completion/completions/fpprof\n",
    "zsh": "fpath=($PREFIX/share/zsh/site-functions $fpath); autoload compinit; compinit -uD\n"
    "zle -C all complete-word _generic; bindkey -e '\\e*' all\n"
    "zstyle ':completion:all::::' completer _all_matches _complete\n"
    "zstyle ':completion:all:*' insert true\n",
}
START = {"bash": ["bash", "--norc", "--noprofile"], "zsh": ["zsh", "-f"]}
INSERT_ALL, TO_START, TO_END = "\033*", "\001", "\005"


def complete(shell, prefix, folder, lines):
    """The words that each line has after it was typed into a real shell."""
    keys = "".join(f"{line}{TO_START}echo {TO_END} >>.typed\n" for line in lines)
    path = f"{prefix}/bin:{os.environ['PATH']}"
    on_terminal(START[shell], f"{SETUP[shell]}{keys}exit\n", folder,
                PATH=path, PREFIX=str(prefix), HOME=str(folder))
    return [line.split() for line in (folder / ".typed").read_text().splitlines()]


@pytest.mark.parametrize("shell", START)
def test_completions_agree_with_help(shell, prefix, tmp_path):
    lines = [f"fpprof help {INSERT_ALL}", *(f"fpprof {name} --{INSERT_ALL}" for name in commands())]
    offered = [set(words[2:]) for words in complete(shell, prefix, tmp_path, lines)]
    assert offered == [set(commands()), *(options(name) | {"--help"} for name in commands())]


@pytest.mark.parametrize("shell", START)
def test_tab_completes_commands_values_and_files(shell, prefix, tmp_path):
    (tmp_path / "my file.elf").touch()
    cases = {
        "fpprof sam\t": "fpprof sample",
        "fpprof sample --res\tu\t": "fpprof sample --resume",
        "fpprof sample --mode h\t": "fpprof sample --mode halt",
        "fpprof sample --unwind=d\t": "fpprof sample --unwind=dwarf",
        "fpprof list --format m\t": "fpprof list --format markdown",
        "fpprof sample --elf m\t": "fpprof sample --elf my file.elf",
        "fpprof sample --elf=m\t": "fpprof sample --elf=my file.elf",
        "fpprof sample -o m\t": "fpprof sample -o my file.elf",
        "fpprof report --lines m\t": "fpprof report --lines my file.elf",
        "fpprof sample --samples m\t": "fpprof sample --samples m",
    }
    completed = complete(shell, prefix, tmp_path, cases)
    assert [" ".join(words) for words in completed] == list(cases.values())


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="only git knows what the sources are")
def test_archive_holds_every_source(tmp_path):
    make("dist", f"BUILD={tmp_path}")
    release = fpprof("--version").stdout.strip().replace(" ", "-")
    with tarfile.open(tmp_path / f"{release}.tar.gz") as archive:
        packed = {member.name for member in archive if member.isfile()}
    tracked = run(["git", "-C", ROOT, "ls-files"]).stdout.splitlines()
    assert {f"{release}/{name}" for name in tracked} <= packed
    assert not any(name.startswith(f"{release}/{BUILD.name}/") for name in packed)
