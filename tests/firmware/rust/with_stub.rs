//! Walks its own stack and then spins there. The test appends the stub's README's Rust to this.

#![no_std]
#![no_main]

use core::hint::black_box;

core::arch::global_asm!(
    ".section .vector_table.reset_vector, \"a\"
     .word Reset
     .fill 12, 4, 0
     .word PendSV, 0
     .section .Reset, \"ax\"
     .global Reset
     .type Reset, %function
     .thumb_func
     Reset:
         ldr r7, =0x1FFF0400
         bl __pre_init
         bl main
         udf #0
     .size Reset, . - Reset
     .section .text.__pre_init, \"ax\"
     .global __pre_init
     .type __pre_init, %function
     .thumb_func
     __pre_init:
         ldr r0, =PREPARED
         movs r1, #42
         str r1, [r0]
         bx lr"
);

/// Set by the firmware's own `__pre_init`, which stands for a HAL's.
#[unsafe(no_mangle)]
static mut PREPARED: u32 = 0;

/// The count, and then the addresses.
#[unsafe(no_mangle)]
static mut FOUND: [usize; 9] = [0; 9];

#[inline(never)]
fn descend(depth: u32) -> u32 {
    if depth > 0 {
        return black_box(descend(depth - 1));
    }
    let found = (&raw mut FOUND).cast::<usize>();
    unsafe { found.write(fpprof_backtrace(found.add(1), 8)) };
    while black_box(true) {}
    0
}

#[unsafe(no_mangle)]
extern "C" fn main() -> u32 {
    unsafe { fpprof_paint_stack() };
    black_box(descend(black_box(3)))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
