/* Checks the ELF header before libelf allocates memory for the tables that the header announces. */
#include "src/symbols/bounded_elf.h"

#include <stdbool.h>
#include <unistd.h>

/* With extended numbering, a sparse file can claim billions of entries. Linked code needs none. */
static bool has_bounded_tables(int fd)
{
    Elf64_Ehdr bytes;
    GElf_Ehdr header;
    const ssize_t size = pread(fd, &bytes, sizeof bytes, 0);
    Elf *elf = size > 0 ? elf_memory((char *)&bytes, (size_t)size) : NULL;
    const bool bounded = gelf_getehdr(elf, &header) && header.e_phnum != PN_XNUM &&
                         (header.e_shnum || !header.e_shoff);

    elf_end(elf);
    return bounded;
}

Elf *bounded_elf_begin(int fd)
{
    elf_version(EV_CURRENT);
    return has_bounded_tables(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
}
