/* The ID that a linker gives each build of a file. Reading it needs no library. */
#pragma once

#include "src/util/bytes.h"
#include "src/perfdata/format.h"

struct build_id {
    uint8_t bytes[BUILD_ID_LIMIT]; /* zeros fill up a short one */
    uint8_t size;                  /* 0 if there is none */
};

/* Of an ELF file of either class and byte order, from its headers alone. */
struct build_id build_id_of_file(int fd);
struct build_id build_id_of_running_kernel(void);
struct build_id build_id_in_notes(struct cursor notes);

/* The caller frees these. The first is in hex, and the second is "FOLDER/.build-id/ab/cdef...". */
char *build_id_text(const struct build_id *id);
char *build_id_path(const char *folder, const struct build_id *id);

/* Where perf keeps copies of code, for the caller to free; NULL if the user has no home. */
char *build_cache_folder(void);
/* The same for one file of a build's entry there, such as "elf". It need not exist. */
char *build_cache_path(const struct build_id *id, const char *leaf);
