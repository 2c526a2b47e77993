//! Panics in the way that the symbol KIND says. The cfg `handler` picks a shape that crates have.
#![no_std]
#![no_main]

use core::arch::asm;
use core::fmt::Write;
use core::hint::black_box;
use core::panic::PanicInfo;

mod runtime;

struct Nowhere;

impl Write for Nowhere {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        black_box(text);
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    if !cfg!(handler = "halt") {
        let _ = write!(Nowhere, "{info}");
    }
    if cfg!(handler = "fault") {
        unsafe { asm!("udf #0", options(noreturn)) };
    }
    loop {}
}

#[inline(never)]
fn fail(kind: usize) -> u8 {
    let nothing = black_box(None::<u8>);
    match kind {
        1 => panic!("the sensor is gone"),
        2 => black_box([0; 3])[kind + black_box(5)],
        3 => nothing.unwrap(),
        4 => nothing.expect("no reply"),
        5 => panic!("{1:?} of {0:>4} at {2}°\n{0}", black_box(9), nothing, black_box(-40)),
        6 => black_box(1) / black_box(0),
        _ => 0,
    }
}

fn __cortex_m_rt_main() -> ! {
    unsafe extern "C" {
        static KIND: u8;
    }
    loop {
        black_box(fail(black_box((&raw const KIND).addr())));
    }
}

fn __cortex_m_rt_SysTick() {}
