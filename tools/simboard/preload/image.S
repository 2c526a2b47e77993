/* The library, inside simboard, so that simboard is one file. */
    .section .rodata
    .global usbfs_library, usbfs_library_end
usbfs_library:
    .incbin "usbfs.so"
usbfs_library_end:

    .section .note.GNU-stack, "", %progbits
