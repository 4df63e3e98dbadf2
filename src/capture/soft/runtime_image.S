/* Embeds the file IMAGE, which runtime/runtime.mk builds. */
    .section .rodata
    .balign 16
    .globl runtime_image, runtime_image_end
runtime_image:
    .incbin IMAGE
runtime_image_end:

    .section .note.GNU-stack, "", @progbits
