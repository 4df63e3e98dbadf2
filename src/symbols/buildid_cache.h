/* perf's cache in ~/.debug, which keeps the code that a recording needs, by its build ID. */
#pragma once

#include "src/symbols/build_id.h"
#include "src/symbols/kernel_modules.h"

/* The names of the files in a build's entry. */
#define CACHED_ELF "elf"
#define CACHED_DEBUG_FILE "debug"
#define CACHED_VDSO "vdso"
#define CACHED_KALLSYMS "kallsyms"
#define CACHED_OLD_KALLSYMS "kallsyms.old"

/* The cache's directory, for the caller to free, or NULL if the user has no home directory. */
char *buildid_cache_folder(void);

/* A file of a build's entry, for the caller to free. NULL without a `folder` or without an ID. */
char *buildid_cache_path(const char *folder, const struct build_id *id, const char *name);

/* In bytes, on the cache's file system. */
uint64_t buildid_cache_free_space(void);

/*
 * These return 0 or an errno. An entry is a copy, and gets its name only when it is complete. An
 * existing entry is checked, and replaced unless it is sound. A copy of a file is charged to
 * `budget`, and is refused with ENOSPC if the budget is too small.
 */
int buildid_cache_add_file(const struct build_id *id, const char *path, int fd, uint64_t *budget);
int buildid_cache_add_vdso(const struct build_id *id, const void *image, size_t size);
int buildid_cache_add_kallsyms(const struct build_id *id, uint64_t text_start,
                               const kernel_module_list *modules, int fd);

/*
 * A kernel's symbols move with each boot and with each module that is loaded, so the cache has a
 * kallsyms for each layout. A layout is the sum of this function over the kernel and its modules.
 */
uint64_t buildid_cache_layout_term(uint64_t start, const struct build_id *id);
/* The name of that kallsyms in the kernel's entry. The caller frees it. */
char *buildid_cache_kallsyms_name(uint64_t layout);
/*
 * The same for a link to the latest kallsyms of the kernel at this address, whatever its modules.
 */
char *buildid_cache_kallsyms_link(uint64_t text_start);
