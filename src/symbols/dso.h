/*
 * An opened ELF file or kernel, with its code bytes and its functions. Every position is a file
 * offset; for the kernel, it is an address. Several threads may query one dso at once.
 */
#pragma once

#include "src/symbols/elf_file.h"
#include "src/symbols/kernel_modules.h"
#include "src/symbols/symbol.h"

#include <stdio.h>

/* An executable PT_LOAD segment. */
struct dso_segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address; /* p_vaddr */
    const uint8_t *bytes;
};

/* A function's language-specific data area, which lists the calls that can throw. */
struct exception_table {
    uint64_t function; /* the offset of the code that it describes */
    uint64_t offset;
};

struct dso {
    char *path;       /* of the file that was opened */
    char *debug_path; /* of the separate debug file that was found, or NULL */
    struct build_id id;
    uint16_t machine; /* EM_*; EM_NONE for a kernel without kcore */
    bool is_64_bit;
    bool is_kernel;
    bool is_stripped; /* only the exported functions have names */

    uint64_t entry;                 /* the offset of e_entry, or 0 if that is not in the code */
    uint64_t first_segment_address; /* p_vaddr of the first PT_LOAD segment */
    uint64_t code_segment_address;  /* p_vaddr of the first executable segment */
    uint64_t code_start, code_end;  /* the offsets that span the executable segments */
    ARRAY_OF(struct dso_segment) segments; /* by offset */

    symbol_list symbols; /* by offset; the preferred name is the last of its aliases */
    symbol_list frames;  /* by offset: the functions of .eh_frame, which have no names */

    /* The modules that a kernel's symbols describe, if its kallsyms tells. */
    kernel_module_list modules;
    bool lists_modules;

    /* The rest is private to src/symbols. */
    struct elf_file file;
    struct elf_file debug_file; /* its `elf` is NULL if there is none */
    string_list copied_names;
    ARRAY_OF(struct exception_table) exception_tables; /* by function */
    struct line_table *line_table;
};

/*
 * Returns NULL and sets `error` if the file cannot be read. A stripped file's symbols come from its
 * separate debug file, which is also looked for under `symfs`. `debug_path` is the path by which
 * .gnu_debuglink is resolved, if the file is a copy. Both may be NULL.
 */
struct dso *dso_open(const char *path, const char *debug_path, const char *symfs,
                     const char **error);

/* The same for an ELF image in memory, such as the vdso. The dso keeps its own copy. */
struct dso *dso_open_image(const char *name, const void *image, size_t size);

/*
 * A kernel and its modules. This closes `kallsyms`. Without `kcore_path` the dso has no code bytes,
 * and without `kallsyms` it has no functions.
 */
struct dso *dso_open_kernel(FILE *kallsyms, const char *kcore_path);

/* Accepts NULL. */
void dso_close(struct dso *dso);

/* The bytes from `offset` to the end of its executable segment, or NULL. */
const uint8_t *dso_code(const struct dso *dso, uint64_t offset, size_t *size);

/* The innermost function that covers `offset`, under its preferred name, or NULL. */
const struct symbol *dso_function_at(const struct dso *dso, uint64_t offset);

/*
 * The function that a direct call just before this return address calls, or NULL. It differs from
 * the function that returns there if it ended in a tail call.
 */
const struct symbol *dso_callee_before(const struct dso *dso, uint64_t offset);

/* The landing pad for exceptions from the call that has this return address, or 0. */
uint64_t dso_landing_pad(const struct dso *dso, uint64_t offset);

/* The address that the linker gave this code. An offset outside the code is returned unchanged. */
uint64_t dso_elf_address(const struct dso *dso, uint64_t offset);

/* The reverse. False if the address is not in an executable segment. */
bool dso_offset_of_address(const struct dso *dso, uint64_t address, uint64_t *offset);

/*
 * The source file, for the caller to free, and the line. NULL if there is no DWARF for this code.
 * The first call loads libdw.
 */
char *dso_source_line(const struct dso *dso, uint64_t offset, unsigned *line);

/* Whether it is an executable, and not a library. */
bool dso_is_program(const struct dso *dso);

/* Whether the file defines a function of this name, or imports it from a library. */
bool dso_has_or_imports(const struct dso *dso, const char *name);

/* Whether the file was rewritten in place while it was open, so that its bytes may be wrong. */
bool dso_has_changed(const struct dso *dso);

/* How a program finds its libraries. Both strings may be NULL. */
struct dso_dependencies {
    string_list needed;
    char *run_path;
    char *interpreter;
};

/* Reads no symbols. The result is empty if the file cannot be read. */
struct dso_dependencies dso_dependencies_read(const char *path);
void dso_dependencies_free(struct dso_dependencies *dependencies);
