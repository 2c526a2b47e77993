//! A fault under a HardFault trampoline of cortex-m-rt's shape. The cfg `float` makes the exception
//! frame an FPU one, `nested` puts the fault in a handler, and `process` moves threads to the PSP.
#![no_std]
#![no_main]

use core::arch::{asm, global_asm};
use core::hint::black_box;

mod runtime;

global_asm!(
    ".cfi_sections .debug_frame
     .section .text.HardFaultTrampoline, \"ax\"
     .global HardFault
     .type HardFault, %function
     .thumb_func
     .cfi_startproc
     HardFault:
         mrs r0, msp
         mov r1, lr
         lsls r1, #29
         bpl 1f
         mrs r0, psp
     1:  b {report}
     .cfi_endproc
     .size HardFault, . - HardFault",
    report = sym report,
);

extern "C" fn report(frame: &[u32; 8]) -> ! {
    panic!("fault at {}", frame[6])
}

#[inline(never)]
fn damage() {
    if cfg!(float) {
        black_box(black_box(1.5f32) * 3.0);
    }
    unsafe { (0x7000_0004 as *mut u32).write_volatile(1) };
    black_box(());
}

#[inline(never)]
extern "C" fn work() -> ! {
    if cfg!(nested) {
        runtime::start_systick(1000);
    } else {
        damage();
    }
    loop {
        black_box(());
    }
}

fn __cortex_m_rt_main() -> ! {
    static mut STACK: [u64; 128] = [0; 128];
    if cfg!(process) {
        let top = (&raw mut STACK).wrapping_add(1);
        unsafe { asm!("msr psp, {}", "msr control, {}", "isb", in(reg) top, in(reg) 2) };
    }
    work()
}

fn __cortex_m_rt_SysTick() {
    damage();
    black_box(());
}
