"""`fpprof check`. Its verdicts are compared with what sampling the same firmware gives."""

import json

import pytest
from harness.board import sample, untrue
from harness.firmware import build, source_file, symbols
from harness.image import objcopy, sections
from harness.run import fpprof, share

CALLS = """
volatile int sink;
__attribute__((noinline)) void leaf(void) { for (int i = 0; i < 999; i++) sink++; }
__attribute__((noinline)) void middle(void) { volatile int room[10]; leaf(); room[sink & 1] = 1; }
void subject(void);
__attribute__((noinline)) void other_caller(void) { subject(); sink++; }
int main(void) { for (;; subject()) if (sink < 0) other_caller(); }
"""
PLAIN = "void subject(void) { middle(); sink++; }"
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]


def firmware(subject=PLAIN, compiler="gcc", **options):
    return build(source_file(f"{CALLS}__attribute__((noinline)) {subject}"), compiler, **options)


def naked(*instructions):
    body = "\\n".join(instructions)
    return f'__attribute__((naked)) void subject(void) {{ __asm__("{body}"); }}'


def check(elf, *options, status=0):
    result = fpprof("check", "--elf", elf, "--format", "json", *options, status=status)
    report = json.loads(result.stdout)
    assert all(finding["cure"] for finding in report["findings"])
    return report


def kinds(report, *severities):
    wanted = severities or ("fault", "warning")
    return {(f["kind"], f["function"]) for f in report["findings"] if f["severity"] in wanted}


@pytest.mark.parametrize("cpu", ["m0", "m4f"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_ordinary_firmware_with_its_libraries_passes(compiler, cpu):
    report = check(build("varied.c", compiler, cpu), "--strict")
    assert report["functions"]["total"] > 50 and report["r7_zeroed"]


# By kind: the exit status, and a function that calls `middle`.
GAPS = {
    "paths-disagree": (
        1,
        naked(
            "push {r4, lr}", "movs r4, #0", "cbz r4, 1f", "push {r0, r1}", "cbz r4, 1f",
            "push {r0, r1}", "1: bl middle", "cbz r4, 2f", "add sp, #16", "2: pop {r4, pc}",
        ),
    ),
    "switches-stack": (
        0,
        naked(
            "push {r4, lr}", "ldr r0, =0x20010000", "str sp, [r0]", "ldr r1, [r0]", "mov sp, r1",
            "bl middle", "pop {r4, pc}", ".ltorg",
        ),
    ),
    "never-saved": (0, naked("ldr r0, =subject", "1: bl middle", "b 1b", ".ltorg")),
}


@pytest.mark.parametrize("kind", GAPS)
def test_a_gap_is_named_and_samples_there_are_indeed_truncated(kind):
    status, subject = GAPS[kind]
    elf = firmware(subject)
    assert kinds(check(elf, status=status)) == {(kind, "subject")}
    assert share(sample(elf, 20).stacks, "[truncated]") > 0.8


def test_a_function_that_saves_no_lr_is_no_gap_if_the_stack_tells_its_callers_apart():
    elf = firmware(naked("1: bl middle", "b 1b"))
    assert kinds(check(elf, "--strict")) == set()
    sampled = sample(elf, 20)
    assert sampled.stats["truncated"] == 0 and not untrue(sampled.stacks, sampled.report)


def test_it_is_a_gap_if_one_function_calls_it_twice():
    twice = "__attribute__((noinline)) void twice(void) { if (sink) subject(); subject(); sink++; }"
    program = CALLS.split("__attribute__((noinline)) void other")[0] + twice
    elf = build(source_file(program + naked("1: bl middle", "b 1b") + "int main() { twice(); }"))
    assert kinds(check(elf)) == {("never-saved", "subject")}
    assert share(sample(elf, 20).stacks, "[truncated]") > 0.8


NEW_STACK = ("ldr r0, =0x20010000", "msr msp, r0")


def test_a_context_switch_is_reported_only_if_the_core_can_stay_in_it():
    assert kinds(check(firmware(naked(*NEW_STACK, "svc 0", "b .", ".ltorg")), "--strict")) == set()
    waits = firmware(naked(*NEW_STACK, "1: wfi", "b 1b", ".ltorg"))
    assert kinds(check(waits)) == {("switches-stack", "subject")}


@pytest.mark.parametrize("caller, reported", [("exit", False), ("finish", True)])
def test_a_gap_on_the_way_out_of_the_program_is_not_reported(caller, reported):
    code = GAPS["paths-disagree"][1].replace("subject", "shut_down")
    code += f"__attribute__((noinline)) void {caller}(int status) {{ for (;;) shut_down(); }}"
    code += f"void subject(void) {{ if (sink < 0) {caller}(0); }}"
    report = check(firmware(code, flags=["-fno-builtin"]), status=int(reported))
    assert kinds(report) == ({("paths-disagree", "shut_down")} if reported else set())


UNKNOWN = naked("push {r4, lr}", ".inst.n 0xB700", "bl middle", "pop {r4, pc}")


def test_an_unknown_instruction_is_a_fault_with_its_place():
    elf = firmware(UNKNOWN)
    finding = check(elf, status=1)["findings"][0]
    assert (finding["severity"], finding["kind"]) == ("fault", "unknown-instruction")
    assert finding["address"] - symbols(elf)["subject"] in (2, 4)
    assert finding["source"].endswith("main.c:8")


HOOKS = """
#define HOOK __attribute__((noinline, no_instrument_function)) void
HOOK __cyg_profile_func_enter(void *function, void *site) { sink++; }
HOOK __cyg_profile_func_exit(void *function, void *site) { sink--; }
"""


@pytest.mark.parametrize(
    "compiler, flag, kind, attribute",
    [
        ("clang", "-fprofile-instr-generate", "naked-counter", "no_profile_instrument_function"),
        ("gcc", "-finstrument-functions", "naked-hook", "no_instrument_function"),
    ],
)
def test_an_instrumented_naked_function_is_a_fault_until_cured(compiler, flag, kind, attribute):
    subject = naked("adds r0, r0, r1", "bx lr")
    no_runtime = ["-Wl,--unresolved-symbols=ignore-all", "-Wl,--no-check-sections"]
    options = {"flags": [flag], "link_flags": no_runtime}
    subject += HOOKS
    finding = check(firmware(subject, compiler, **options), status=1)["findings"][0]
    assert (finding["kind"], finding["function"]) == (kind, "subject")
    assert attribute in finding["cure"]
    cured = check(firmware(f"__attribute__(({attribute})) {subject}", compiler, **options))
    assert kinds(cured, "fault") == set()


@pytest.mark.parametrize(
    "compiler, flags, trusted",
    [
        ("clang", FRAME_POINTERS, True),
        ("clang", ["-fomit-frame-pointer"], False),
        ("gcc", ["-fno-omit-frame-pointer"], False),
        ("gcc", [], False),
    ],
)
def test_the_verdict_on_the_r7_walk_matches_its_results(compiler, flags, trusted):
    subject = "void subject(void) { volatile int n[10]; for (*n = 99999; --*n;) middle(); ++*n; }"
    elf = firmware(subject, compiler, flags=flags)
    report = check(elf, "--unwind", "fp", status=0 if trusted else 1)
    assert report["fp_trusted"] == ("yes" if trusted else "no")
    assert check(elf)["fp_trusted"] == report["fp_trusted"]
    sampled = sample(elf, 40, "--unwind", "fp")
    whole = {stack for stack in sampled.stacks if "[truncated]" not in stack}
    assert not whole & set(untrue(sampled.stacks, sampled.report))
    assert (sampled.stats["truncated"] == 0) == trusted


def test_a_frameless_leaf_keeps_its_caller_and_is_not_reported():
    elf = firmware(PLAIN, "clang", flags=FRAME_POINTERS)
    assert kinds(check(elf, "--unwind", "fp")) == set()
    stacks = sample(elf, 20, "--unwind", "fp").stacks
    assert share(stacks, "leaf") > 0.8 and share(stacks, "middle") >= share(stacks, "leaf")


def test_prebuilt_libraries_spoil_the_r7_walk_in_part():
    report = check(build("varied.c", "clang", flags=FRAME_POINTERS), "--unwind", "fp")
    assert report["fp_trusted"] == "partly"
    assert "some-frame-records" in dict(kinds(report))


def test_junk_in_r7_matters_only_to_the_r7_walk():
    elf = firmware(PLAIN, "clang", flags=FRAME_POINTERS, junk_r7=True)
    assert not check(elf, "--strict")["r7_zeroed"]
    assert ("r7-not-zeroed", "Reset_Handler") in kinds(check(elf, "--unwind", "fp"))


# cortex-m-rt's reset handler, and firmware-stub/README.md's wrapper of its hook.
HOOKED_RESET = r"""
.syntax unified; .thumb; .text
.macro function name; .global \name; .type \name, %function; \name:; .endm
function Reset_Handler; bl __pre_init; bl main; udf #0
.section .text.hook, "ax"
function __wrap___pre_init; movs r7, #0; ldr r0, =__real___pre_init; bx r0; .ltorg
"""


@pytest.mark.parametrize("link_flags", [[], ["-Wl,--wrap=__pre_init"]], ids=["plain", "wrapped"])
def test_a_hook_of_the_reset_handler_may_zero_r7(link_flags):
    program = source_file(CALLS + PLAIN + "void __pre_init(void) { middle(); sink++; }")
    reset = source_file(HOOKED_RESET, "reset.s")
    elf = build([program, "vectors.c", reset], runtime=False, link_flags=link_flags)
    assert check(elf)["r7_zeroed"] == bool(link_flags)


def test_missing_debug_information_is_a_fault_only_for_cfi(tmp_path):
    elf = objcopy(firmware(), tmp_path / "bare.elf", "--strip-debug")
    assert kinds(check(elf)) == {("incomplete-elf", None)}
    assert kinds(check(elf, "--unwind", "dwarf", status=1), "fault") == {("no-cfi", None)}


def test_assembly_without_cfi_is_listed_for_the_dwarf_method():
    report = check(build("varied.c"), "--unwind", "dwarf")
    assert ("no-cfi", "memcpy") in kinds(report) and ("no-cfi", "main") not in kinds(report)


def test_damage_in_a_unit_is_noticed(tmp_path):
    content, lines = bytearray(firmware().read_bytes()), sections(firmware())[".debug_line"]
    content[lines.start + 4] = 99
    (tmp_path / "damaged.elf").write_bytes(content)
    assert kinds(check(tmp_path / "damaged.elf")) == {("incomplete-elf", None)}


def test_an_unoptimised_build_and_a_missing_vector_table_are_warnings():
    assert kinds(check(firmware(opt="-O0"))) == {("unoptimised", "main")}
    no_table = firmware(PLAIN + "void Reset_Handler(void) { main(); }", runtime=False)
    assert ("no-vector-table", None) in kinds(check(no_table))


@pytest.mark.parametrize(
    "subject, options, status",
    [
        (PLAIN, ["--strict"], 0),
        (GAPS["never-saved"][1], ["--strict"], 1),
        (UNKNOWN, ["--ignore", "unknown-instruction"], 0),
        (UNKNOWN, ["--ignore", "main", "--ignore", "sub*"], 0),
        (UNKNOWN, ["--ignore", "main"], 1),
    ],
    ids=["clean", "warning", "by-kind", "by-function", "another-function"],
)
def test_the_gate(subject, options, status):
    result = fpprof("check", "--elf", firmware(subject), *options, status=status)
    assert ("--ignore" in result.stderr) == bool(status)


def test_every_format_is_written_although_the_gate_fails(tmp_path):
    paths = [tmp_path / f"check.{suffix}" for suffix in ("json", "txt", "md")]
    outputs = [word for path in paths for word in ("-o", path)]
    fpprof("check", "--elf", firmware(UNKNOWN), *outputs, status=1)
    data, text, markdown = (path.read_text() for path in paths)
    assert json.loads(data)["findings"][0]["cure"] in text
    assert "| fault" in markdown and "subject" in markdown


def test_wrong_usage(tmp_path):
    elf = objcopy(firmware(), tmp_path / "app.txt")
    assert "--elf" in fpprof("check", status=2).stderr
    assert "auto, fp, dwarf" in fpprof("check", "--elf", elf, "--unwind", "x", status=2).stderr
    assert "not an ELF" in fpprof("check", "--elf", __file__, status=2).stderr
    fpprof("check", "--elf", elf, "-o", elf, status=2)
    assert elf.read_bytes().startswith(b"\x7fELF")


def test_only_a_build_without_faults_and_warnings_is_called_ready():
    assert fpprof("check", "--elf", firmware()).stdout.startswith("Ready to profile")
    assert "Ready" not in fpprof("check", "--elf", firmware(flags=["-O0"])).stdout
