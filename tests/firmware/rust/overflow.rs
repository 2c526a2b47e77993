//! An endless recursion, under a HardFault handler that needs a stack of its own.
#![no_std]
#![no_main]

use core::hint::black_box;

mod runtime;

#[unsafe(no_mangle)]
extern "C" fn HardFault() {
    black_box(descend(0));
}

#[inline(never)]
fn descend(depth: u32) -> u32 {
    let pad = black_box([depth; 8]);
    if black_box(false) {
        return 0;
    }
    descend(depth + 1) + black_box(&pad)[0]
}

fn __cortex_m_rt_main() -> ! {
    loop {
        black_box(descend(0));
    }
}

fn __cortex_m_rt_SysTick() {}
