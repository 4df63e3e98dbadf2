/* perf's cache in ~/.debug, which keeps the code that a recording needs, by its build ID. */
#pragma once

#include "src/symbols/build_id.h"

/* These return 0 or an errno. They leave an entry that is there as it is. */
int cache_file(const struct build_id *id, const char *path, int fd);
int cache_vdso(const struct build_id *id, const void *image, size_t size);
int cache_kallsyms(const struct build_id *id);
