"""Builds a few lines of firmware, and judges a walk from each of its first instructions."""

from pathlib import Path
from typing import Any, Iterable

from .firmware import build, source_file
from .unwinding import judge

SAMPLES = 2000
NO_RECORDS = ["-fomit-frame-pointer"]
WORK = r"""
#include "cortex_m.h"
#define NAKED __attribute__((naked, noinline, used))
#define ENDLESS NOINLINE __attribute__((noreturn, used))
#define STACK(name) __attribute__((aligned(8), used)) uint32_t name[128]
#define FUNCTION(name) ".global " #name "\n .type " #name ", %function\n" #name ":\n"
#define ASSEMBLY(text) __asm__(".syntax unified\n .text\n .thumb\n" text "\n .ltorg")
volatile uint32_t sink;
NOINLINE void leaf(void) { for (int i = 0; i < 5; i++) sink++; }
NOINLINE void work(void) { volatile uint32_t locals[10]; locals[3] = 7; leaf(); sink = locals[3]; }
"""


def firmware(text: str, *arguments: Any, **options: Any) -> Path:
    return build(source_file(WORK + text), *arguments, **options)


def with_vectors(text: str, sp: str = "__StackTop") -> Path:
    """For a program that brings its own reset handler."""
    table = f"""extern char __StackTop[]; void Reset_Handler(void);
    __attribute__((section(".vectors"), used))
    const Vector vectors[16] = {{ (Vector)({sp}), Reset_Handler }};"""
    return firmware(text + table, runtime=False)


def walks(elf: Path, *options: Any, cpu: str = "m4f") -> Any:
    result = judge(elf, cpu, "--gap", 1, "--samples", SAMPLES, "--stacks", *options)
    assert result["samples"] == SAMPLES
    assert result["auto"]["wrong"] == 0, result["auto"]["examples"]
    assert [result[method]["broken_promises"] for method in ("auto", "fp", "dwarf")] == [0, 0, 0]
    return result["auto"]


def ending_in(auto: Any, name: str) -> set[str]:
    return {stack for stack in auto["stacks"] if stack.endswith(f";{name}")}


def assert_whole(auto: Any, *stacks: str, switching: Iterable[str] = ()) -> None:
    """Only the functions that are `switching` stacks may be truncated, and for a moment."""
    assert ending_in(auto, "leaf") == set(stacks)
    assert {place.split(" in ")[1] for place in auto["places"]} <= set(switching), auto["examples"]
    assert auto["exact"] >= SAMPLES - 10
