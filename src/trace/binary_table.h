/* The files that a recording's mappings name. Two builds at one path are two binaries. */
#pragma once

#include "src/perfdata/kernel_records.h"
#include "src/perfdata/metadata.h"
#include "src/symbols/kallsyms.h"

enum binary_kind {
    BINARY_FILE,
    BINARY_VDSO,
    BINARY_KERNEL,    /* the kernel's image or a module */
    BINARY_ANONYMOUS, /* JIT code, or other code that no file holds */
    BINARY_UPROBES_PAGE,
};

struct binary {
    char *path;   /* as the record has it, so it is untrusted */
    char *anchor; /* only for the kernel's image: the symbol at its mapping's offset, as "_text" */
    struct build_id id;
    enum binary_kind kind;
    uint32_t index;       /* in binary_table.list */
    uint64_t inode;       /* kept only if the record has no build ID */
    uint32_t fingerprint; /* that auxcap stored in place of a build ID, or 0 */

    /* Several files had this path, so only a build ID or a fingerprint can identify this file. */
    bool is_ambiguous;
};

/* A zeroed table is empty. */
struct binary_table {
    ARRAY_OF(struct binary *) list;
    void *tree;
    size_t bytes;
};

/* NULL once the table has used its memory. */
const struct binary *binary_table_add(struct binary_table *table, const struct mmap_record *mmap);

/*
 * Gives each binary without a build ID the one that the header has for its path. Binaries can
 * become equal by that: compare them with binary_is_same().
 */
void binary_table_identify(struct binary_table *table, const struct metadata *metadata);
void binary_table_free(struct binary_table *table);

bool binary_is_same(const struct binary *left, const struct binary *right);
