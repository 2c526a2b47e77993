/* The sections and symbols that cortex-m-rt's firmware has. FLASH_ORIGIN is a --defsym. */

ENTRY(Reset)
EXTERN(__RESET_VECTOR __EXCEPTIONS)
PROVIDE(HardFault = DefaultHandler_);

/* With a size, the stack lies below the data, where flip-link puts it. */
STACK_SIZE = DEFINED(FLIPPED_STACK) ? FLIPPED_STACK : 0;

MEMORY
{
    FLASH : ORIGIN = FLASH_ORIGIN, LENGTH = 1M
    RAM : ORIGIN = 0x20000000 + STACK_SIZE, LENGTH = 64K - STACK_SIZE
}

_stack_start = STACK_SIZE ? ORIGIN(RAM) : ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
    .vector_table : {
        LONG(_stack_start)
        KEEP(*(.vector_table.reset_vector))
        KEEP(*(.vector_table.exceptions))
    } > FLASH
    .text : { *(.Reset) *(.text .text.*) } > FLASH
    .rodata : ALIGN(4) { *(.rodata .rodata.*) . = ALIGN(4); } > FLASH

    .data : ALIGN(4) {
        __sdata = .;
        *(.data .data.*)
        __edata = ALIGN(4);
    } > RAM AT > FLASH
    __sidata = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(4) {
        __sbss = .;
        *(.bss .bss.*)
        __ebss = ALIGN(4);
    } > RAM
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab.*) }
}
