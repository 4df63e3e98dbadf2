/* Links the runtime as a flat image that runs at any address. */
OUTPUT_FORMAT(binary)
SECTIONS
{
    .text 0 : { *(.header) *(.text .text.*) *(.rodata .rodata.*) }
    .bss ALIGN(4096) : { HIDDEN(runtime_data = .); *(.bss .bss.* COMMON) HIDDEN(runtime_end = .); }
    .data : { *(.data .data.* .got .got.*) }
    /DISCARD/ : { *(*) }
}
ASSERT(SIZEOF(.data) == 0, "nothing relocates the runtime, so all of its data must start as zero")
ASSERT(runtime_end <= 0x10000, "the runtime overlaps its stacks")
