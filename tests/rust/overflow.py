"""A stack overflow in Rust, with flip-link's layout."""

from harness import rust
from harness.board import on_board
from harness.overflow import assert_outer_part, diagnosis, parts, shadow_stack


def test_rust_with_the_stack_below_its_data_locks_up_and_is_diagnosed():
    elf = rust.build(flags=["-O", "-Clink-arg=--defsym=FLIPPED_STACK=2048"], program="overflow.rs")
    result = on_board(elf, "backtrace", "--after", "50ms")
    assert result.stdout.startswith("Core 0 has locked up")
    assert diagnosis(result.stdout) == ["main stack (2048 bytes at 0x20000000)"]
    assert_outer_part(parts(result.stdout)[1], shadow_stack(result), missing=8)
