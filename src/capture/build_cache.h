/* perf's cache in ~/.debug, which keeps the code that a recording needs, by its build ID. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* These return 0 or an errno. They leave an entry that is there as it is. `id` is in hex. */
int cache_file(const char *id, const char *path, int fd);
int cache_vdso(const char *id, const void *image, size_t size);
int cache_kallsyms(const char *id);
