ENTRY(wait_for_launch)

SECTIONS
{
    .text 0 : {
        KEEP(*(.header))
        *(.text .text.* .rodata .rodata.*)
    }
    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}
