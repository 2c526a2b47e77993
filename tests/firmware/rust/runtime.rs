//! Start-up code with the shape of cortex-m-rt's: a vector table in pieces, an assembly `Reset`
//! whose CFI claims that lr is intact, junk in r7, and trampolines in front of the user's code.

use core::arch::global_asm;
use core::panic::PanicInfo;

global_asm!(
    ".cfi_sections .debug_frame
     .section .Reset, \"ax\"
     .global Reset
     .type Reset, %function
     .thumb_func
     .cfi_startproc
     Reset:
         ldr r7, =0x1FFF0400
         ldr r0, =__sdata
         ldr r1, =__edata
         ldr r2, =__sidata
         bl {prepare}
         bl main
         udf #0
     .cfi_endproc
     .size Reset, . - Reset",
    prepare = sym prepare,
);

unsafe extern "C" {
    fn Reset();
    safe fn HardFault();
    static mut __sbss: u8;
    static mut __ebss: u8;
}

unsafe extern "C" fn prepare(data: *mut u8, data_end: *mut u8, stored: *const u8) {
    const CPACR: *mut u32 = 0xE000_ED88_usize as _;
    let bss = &raw mut __sbss;
    unsafe {
        if cfg!(target_abi = "eabihf") {
            CPACR.write_volatile(0xF << 20);
        }
        data.copy_from_nonoverlapping(stored, data_end.addr() - data.addr());
        bss.write_bytes(0, (&raw mut __ebss).addr() - bss.addr());
    }
}

#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.reset_vector")]
static __RESET_VECTOR: unsafe extern "C" fn() = Reset;

#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.exceptions")]
static __EXCEPTIONS: [Option<extern "C" fn()>; 14] = {
    let mut handlers: [Option<extern "C" fn()>; 14] = [None; 14];
    handlers[0] = Some(DefaultHandler_);
    handlers[1] = Some(HardFault);
    handlers[13] = Some(SysTick);
    handlers
};

#[unsafe(no_mangle)]
extern "C" fn main() -> ! {
    crate::__cortex_m_rt_main()
}

#[unsafe(no_mangle)]
extern "C" fn SysTick() {
    crate::__cortex_m_rt_SysTick()
}

#[unsafe(no_mangle)]
extern "C" fn DefaultHandler_() {
    loop {}
}

#[cfg(not(own_panic_handler))]
#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    loop {}
}

pub fn start_systick(period: u32) {
    const SYST_CSR: *mut u32 = 0xE000_E010_usize as _;
    const SYST_RVR: *mut u32 = 0xE000_E014_usize as _;
    unsafe {
        SYST_RVR.write_volatile(period - 1);
        SYST_CSR.write_volatile(0b111);
    }
}
