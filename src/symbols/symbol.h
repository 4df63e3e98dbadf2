/* A function of an ELF file or of the kernel, and its name as users read and type it. */
#pragma once

#include "pmu/base/array.h"

enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_COLD_PART,  /* the unlikely code that a compiler moved out of a function: f.cold */
    SYMBOL_PLT_STUB,   /* all the stubs of one section. The name is the section's */
    SYMBOL_PLT_HEADER, /* the first entry of .plt, which jumps to the lazy resolver */
};

struct symbol {
    const char *name; /* mangled, without its version. NULL if only .eh_frame has the function */
    uint64_t offset;  /* in the file; for the kernel, the address */
    uint64_t size;    /* up to the next function, if the file does not say */

    /* The function that a cold part belongs to. NULL for other kinds, and in a stripped file. */
    const struct symbol *parent;
    const struct symbol *enclosing; /* an earlier function that also covers `offset`, or NULL */

    uint32_t source_file; /* the local symbols of one object file share this number; else 0 */
    enum symbol_kind kind : 8;
    bool global : 1; /* weak symbols are global too */
    bool weak : 1;
    bool label : 1;          /* STT_NOTYPE, as assembly code without .type has */
    bool ifunc : 1;          /* an IFUNC resolver, not the function that runs */
    bool hidden_version : 1; /* a version that new programs are not linked to */
    bool unsized : 1;        /* the file gives no size */
};

typedef ARRAY_OF(struct symbol) symbol_list;

/*
 * A C++ or Rust name with all that tells it from other functions: parameters, template arguments
 * and Rust's hash. Any other name is returned as it is. The caller frees the result.
 */
char *symbol_demangle(const char *name);

/*
 * Whether a user's text names the symbol. The text may be the mangled name or the demangled name,
 * and may leave out the parameters, the template arguments, ABI tags and Rust's hash. So one text
 * can match several overloads.
 */
bool symbol_matches(const struct symbol *symbol, const char *text);

/* The length of a function's name without the "#N" or "#g" that a user may have added. */
size_t symbol_name_length(const char *text);
