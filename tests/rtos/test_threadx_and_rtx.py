"""ThreadX and RTX5, on test kernels of their shapes. The board's shadow stack is the truth."""

import pytest
from harness import board, rtos
from harness.run import share

KERNELS = ("threadx", "rtx")


def build(kernel, program, *defines, **options):
    return rtos.build(f"rtos/{program}.c", None, *defines, kernel=kernel, **options)


def assert_right_tasks(stacks):
    """Only the task NAME runs NAME_task."""
    for stack in stacks:
        owners = {f"[task {name[:-5]}]" for name in stack if name.endswith("_task")}
        assert owners <= {stack[0]}, stack


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_control_block_that_is_used_again_gets_its_new_name(kernel):
    stacks = board.sample(build(kernel, "churn"), 100).stacks
    assert_right_tasks(stacks)
    assert min(share(stacks, f"[task {name}]") for name in ("ping", "pong")) > 0.08


@pytest.mark.parametrize(
    "kernel, defines, debug",
    [
        ("threadx", ["EXTENSION_WORDS=3"], True),
        ("threadx", [], False),
        ("rtx", [], False),
        ("rtx", ["VERSION_5_1"], False),
    ],
)
def test_layouts_come_from_debug_information_or_else_are_the_stock_ones(kernel, defines, debug):
    stacks = board.sample(build(kernel, "shares", *defines, debug=debug), 50).stacks
    assert_right_tasks(stacks)
    assert share(stacks, "[task control]") > 0


def test_a_thread_without_a_name_is_named_after_its_function():
    stacks = board.sample(build("rtx", "churn", "NAMELESS"), 50).stacks
    named = {(stack[0], stack[2]) for stack in stacks if stack[1] == "osThreadEntry"}
    assert len(named) >= 3
    assert all(root == f"[task {function}]" for root, function in named)
