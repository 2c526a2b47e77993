/* The header and tables of an RP2040's ROM, in the datasheet's format. The code is our own. */

    .syntax unified
    .thumb

    .section .header, "ax"
    .word 0x20041F00, wait_for_launch, stop, stop
    .byte 'M', 'u', 1, 3
    .hword functions, data, look_up + 1, 0

/* uint32_t look_up(const uint16_t *table, uint32_t code) */
next:
    adds r0, #4
look_up:
    ldrh r2, [r0]
    cmp r2, #0
    beq 1f
    cmp r2, r1
    bne next
    ldrh r2, [r0, #2]
1:  movs r0, r2
    bx lr

.macro entry code, address
    .ascii "\code"
    .hword \address
.endm

functions:
    entry P3, rom_popcount + 1
    entry R3, rom_reverse + 1
    entry L3, rom_clz + 1
    entry T3, rom_ctz + 1
    entry MS, rom_memset + 1
    entry S4, rom_memset + 1
    entry MC, rom_memcpy + 1
    entry C4, rom_memcpy + 1
    entry WV, wait_for_launch + 1
    .hword 0

data:
    entry SF, float_table
    entry SD, double_table
    entry FZ, table_size
    .hword 0

.macro table type, other
\type\()_table:
    .irp name, add, sub, mul, div, cmp, cmp_flags, sqrt, to_int, to_fix, to_uint, to_ufix, \
        from_int, from_fix, from_uint, from_ufix, cos, sin, tan, sincos, exp, ln, cmp, atan2, \
        from_int64, from_fix64, from_uint64, from_ufix64, \
        to_int64, to_fix64, to_uint64, to_ufix64, to_\other
    .word \type\()_\name
    .endr
.endm

    .balign 4
    .hword 0
table_size:
    .hword (double_table - float_table) / 4
    table float, double
    table double, float

.macro compare_for_flags type
    .thumb_func
\type\()_cmp_flags:
    push {r4, lr}
    bl \type\()_cmp
    cmp r0, #0
    pop {r4, pc}
.endm

    compare_for_flags float
    compare_for_flags double

/* Returns the sine in r0 and r1, and the cosine in r2 and r3. */
    .thumb_func
double_sincos:
    push {r0, r1, r4, lr}
    bl double_cos
    ldr r2, [sp]
    ldr r3, [sp, #4]
    str r0, [sp]
    str r1, [sp, #4]
    movs r0, r2
    movs r1, r3
    bl double_sin
    pop {r2, r3, r4, pc}
