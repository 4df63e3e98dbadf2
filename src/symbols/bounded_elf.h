/* Opens an untrusted ELF file with libelf, so that its headers cost bounded time and memory. */
#pragma once

#include <gelf.h>

/*
 * Returns NULL unless the file is ELF with at most 65,535 sections and segments. The caller calls
 * elf_end(), and must itself limit the size of any section or segment that it loads.
 */
Elf *bounded_elf_begin(int fd);
