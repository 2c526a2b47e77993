/* Our own boot ROMs, built from ../rom. */

.macro image name
    .globl \name\()_rom, \name\()_rom_end
\name\()_rom:
    .incbin "\name\().bin"
\name\()_rom_end:
.endm

    .section .rodata
    image rp2040
    image rp2350

    .section .note.GNU-stack, "", %progbits
