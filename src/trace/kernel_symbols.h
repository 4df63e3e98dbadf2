/* Finds the symbols of a recording's kernel, and with --kcore its code. */
#pragma once

#include "src/symbols/dso.h"
#include "src/trace/recording.h"

struct kernel_symbols {
    struct dso *dso; /* NULL if no symbols were found */
    char *path;      /* of the kallsyms, unless that is in the recording's kcore_dir */
};

/* `cache` is the build ID cache, and `kcore` is the recording's kcore. Both may be NULL. */
struct kernel_symbols kernel_symbols_open(const struct recording *recording, const char *cache,
                                          const char *kcore);
void kernel_symbols_close(struct kernel_symbols *symbols);

/* False for a module that was not loaded at this address when the symbols were saved. */
bool kernel_symbols_describe(const struct kernel_symbols *symbols, const struct mapping *mapping);
