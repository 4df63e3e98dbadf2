/* The steps of opening a dso, for the files of src/symbols alone. */
#pragma once

#include "src/symbols/dso.h"

/* debug_file.c: opens `dso->debug_file`, if there is a separate debug file that matches. */
void dso_find_debug_file(struct dso *dso, const char *path, const char *symfs);

/* These append to `dso->symbols` and `dso->frames`, in no order. */
void dso_read_elf_symbols(struct dso *dso);
void dso_read_eh_frame(struct dso *dso);
void dso_read_kallsyms(struct dso *dso, FILE *kallsyms);

/* symbol_table.c: sorts both lists, sizes the symbols and links the cold parts. */
void dso_finish_symbols(struct dso *dso);

/* source_line.c */
struct line_table *line_table_create(void);
void line_table_free(struct line_table *table);

/* Where ".cold" or ".cold.N" starts at the end of a name, or NULL. */
const char *symbol_cold_suffix(const char *name);

/* On 32-bit Arm, the lowest bit of a function's address selects the instruction set. */
static inline uint64_t dso_without_thumb_bit(const struct dso *dso, uint64_t address)
{
    return dso->machine == EM_ARM ? address & ~UINT64_C(1) : address;
}
